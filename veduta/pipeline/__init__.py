"""Dask graphs, the query loop and clusters: the only layer that knows a Client."""
