"""Judges Azure provisioned throughput against what the same tokens would cost without it."""

__version__ = "0.1.0"
