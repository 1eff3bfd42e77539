"""Hooks, the launcher of MMDetection's tools, and the batched predictor."""
