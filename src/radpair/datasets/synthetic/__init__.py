"""Generated chest-like images and reports with planted truths."""
