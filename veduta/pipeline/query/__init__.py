"""Read and check what a caller asks for, and hand it to a search."""
