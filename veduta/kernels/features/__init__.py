"""From pixels to cells: the grid features, their pyramid, and a fingerprint for finding copies."""
