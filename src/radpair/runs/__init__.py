"""A unit of work, its identity, its folder and its execution."""
