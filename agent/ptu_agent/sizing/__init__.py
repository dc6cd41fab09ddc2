"""Every size and term, replayed on recorded traffic."""
