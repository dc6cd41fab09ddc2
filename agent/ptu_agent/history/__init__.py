"""The second stage: everything collected, kept in SQLite for longer than Azure keeps it."""
