"""The metrics. Each is declared once, and the metrics page, the export and docs/metrics.md are all built from that."""
