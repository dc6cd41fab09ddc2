"""The running agent: wires the stages together, schedules them and serves the result."""
