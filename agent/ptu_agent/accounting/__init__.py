"""Turns stored history into one immutable snapshot. It does no input or output, and time is an argument.

`billing` works out what was deployed and what it cost. `usage` compares the traffic with that, and `verdicts` turns the
resulting amounts into figures. `snapshot_builder` runs the three in that order, and `report` arranges a snapshot for
reading.
"""
