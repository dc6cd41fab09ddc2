"""`ptu-agent check`: `survey` and `sampling` ask Azure, `review` judges what they saw, and `bundle` writes it down."""
