"""A study's report: counts and scores, and no image, text or id from the data."""
