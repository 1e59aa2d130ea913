"""Start or reach a Dask cluster, place tasks on its workers, and follow their progress."""
