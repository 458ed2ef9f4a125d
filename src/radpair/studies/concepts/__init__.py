"""Concept detection: the methods of the IUST paper, and a better default."""
