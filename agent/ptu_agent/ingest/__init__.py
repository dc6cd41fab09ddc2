"""The first stage: run the collectors, and put what they return into history."""
