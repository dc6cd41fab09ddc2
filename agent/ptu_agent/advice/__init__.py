"""What to change in the estate, and what each change saves."""
