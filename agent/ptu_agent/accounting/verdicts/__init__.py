"""From those amounts to the figures, verdicts and states of a snapshot."""
