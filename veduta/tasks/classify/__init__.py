"""A worker's part in PFM: describe some images, or compute a block of a Gram matrix."""
