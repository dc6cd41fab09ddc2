"""Reads the traffic files that users bring to `plan`."""
