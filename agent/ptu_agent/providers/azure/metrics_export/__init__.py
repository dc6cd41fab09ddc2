"""Reads the JSON that `az monitor metrics list` prints, as traffic for `plan`."""
