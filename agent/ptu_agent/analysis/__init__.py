"""The third stage: pure arithmetic from history to one immutable snapshot. No I/O; time is an argument."""
