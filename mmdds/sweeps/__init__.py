"""Corruption sweeps: running the cells, storing and summarising them, and exporting corrupted data sets."""
