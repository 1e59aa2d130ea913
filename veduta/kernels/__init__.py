"""Arrays in, arrays out: no Dask, Zarr or files."""
