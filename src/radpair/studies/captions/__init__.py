"""Caption prediction."""
