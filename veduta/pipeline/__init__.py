"""What the driver does: it plans Dask tasks and gathers what they return, for one subject a folder."""
