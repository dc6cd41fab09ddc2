"""Generates the Grafana dashboards. `python -m dashboards.generator` rewrites the JSON files beside this folder."""
