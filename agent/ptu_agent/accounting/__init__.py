"""From what history holds to one immutable snapshot. Pure: it does no input or output, and time is an argument.

`billing` says what was deployed and what it cost, `usage` sets the traffic against that, and `verdicts` turns the
amounts into figures. `snapshot_builder` runs the three in that order, and `report` arranges a snapshot for reading.
"""
