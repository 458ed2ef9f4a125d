"""Pretrained image models."""
