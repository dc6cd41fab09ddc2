"""Reads one-minute metrics from Azure Monitor. The entry point is `reader.MetricsReader`."""
