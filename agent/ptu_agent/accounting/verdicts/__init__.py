"""Turns tallies into the figures, verdicts and deployment states of a snapshot."""
