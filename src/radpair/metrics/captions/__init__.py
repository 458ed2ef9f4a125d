"""The seven caption metrics, each a score for every image."""
