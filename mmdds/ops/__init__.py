"""Tensor maths. Nothing here imports an mm* package."""
