"""Azure's jobs, billing rules, model catalogue, prices and access checks."""
