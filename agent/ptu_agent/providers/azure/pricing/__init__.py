"""What a model can serve per PTU, and what tokens and PTUs cost at a given time."""
