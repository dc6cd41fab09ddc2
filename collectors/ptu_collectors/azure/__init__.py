"""Reads Azure: one module for each source, each returning domain facts."""
