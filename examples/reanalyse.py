"""Compare the features on one query with xarray, and keep the table as Zarr.

usage: python reanalyse.py STORE SKETCH OUT.zarr
"""

import sys

import numpy as np
import xarray as xr

import veduta

store, sketch, out = sys.argv[1:]

with veduta.open(store) as collection:
    runs = [collection.search(sketch, features=name, top=5) for name in collection.info.features]
    table = xr.concat([run.to_xarray()[["image", "score"]] for run in runs], "feature")
    table["feature"] = np.array(collection.info.features, np.dtypes.StringDType())
    finest = collection.pyramid(runs[0].matches[0].image)["level_0"]

print(table.sel(rank=1).to_dataframe()[["image", "score"]])
print("The best image's finest level has", dict(finest.sizes))
table.to_zarr(out, consolidated=False)
