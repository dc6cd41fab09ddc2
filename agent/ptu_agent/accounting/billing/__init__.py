"""What was deployed and reserved at each moment, and what that cost. It needs no traffic, but to settle doubts."""
