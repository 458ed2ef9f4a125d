"""Pixels to region features, and the cache that keeps them."""
