"""Read-only collectors: a package for each provider, with a module for each source of facts."""
