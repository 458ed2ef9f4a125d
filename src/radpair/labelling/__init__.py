"""Predicting a set of labels from an image alone. The labels may be concepts or words."""
