"""The Zarr store: its arrays, manifest and locks, in a folder or a bucket. Only this layer uses Zarr."""
