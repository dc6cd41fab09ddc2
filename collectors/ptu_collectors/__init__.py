"""Read-only collectors: one module per Azure source, each returning typed, immutable facts."""
