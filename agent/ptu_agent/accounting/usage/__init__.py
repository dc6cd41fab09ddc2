"""Compares the traffic with the timeline. `tally` gives amounts that add up, and `series` gives single minutes."""
