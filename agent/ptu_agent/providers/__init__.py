"""All that is particular to a cloud, apart from its collectors."""
