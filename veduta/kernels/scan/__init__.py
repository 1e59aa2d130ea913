"""Slide a template over cells, or over their short codes, in 8-bit integers."""
