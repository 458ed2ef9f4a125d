"""The joint encoder, its inputs, its heads and its starting weights."""
