"""Tasks, encoders and extractors by name: radpair's own, and users' plug-ins."""
