"""The code that is specific to each cloud, apart from its collectors."""
