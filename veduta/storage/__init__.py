"""The Zarr store and the files that users bring: the only layer that reads them."""
