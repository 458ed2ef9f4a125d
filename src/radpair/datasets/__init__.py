"""Users' files in, one table of pairs out; and its splits."""
