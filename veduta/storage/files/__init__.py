"""What lies below Zarr: the files of a folder or a bucket, their locks, and guards against their loss."""
