"""`make bench`. The agent runs as a process of its own, so only its CPU and memory are counted."""
