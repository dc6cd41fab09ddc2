"""Keeps everything that was collected in SQLite, for longer than the provider keeps it."""
