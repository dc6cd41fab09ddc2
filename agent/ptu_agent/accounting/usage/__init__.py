"""What was served: the traffic set against the timeline, as amounts that add up and as series of minutes."""
