"""The third stage: pure arithmetic from history to one immutable snapshot. No I/O; time is an argument.

`billing`, `usage` and `judging` make the snapshot, in that order. `advice` and `report` build on it, and `planning`
answers for a traffic file. The modules beside them are what those share.
"""
