"""The language model that writes captions, and the search through its sentences."""
