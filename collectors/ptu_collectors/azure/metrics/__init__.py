"""One-minute metrics from Azure Monitor. `reader` is the way in."""
