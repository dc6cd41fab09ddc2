"""Settings: the YAML file, overridden by `PTU_AGENT_*` variables."""
