"""Find the figures that images share, and which of them belong together."""
