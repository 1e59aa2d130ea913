"""Describe whole images as sets of features, and compute Gram matrices and their files."""
