"""From a file's bytes to upright pixels. `reader.py` is the way in, and the rest serve its formats."""
