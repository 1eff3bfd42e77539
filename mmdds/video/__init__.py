"""Video: decoding, annotating, synthetic weather and confidence statistics."""
