"""Find a sketch, painting, old photo or map inside a large image collection.

    veduta.index("photos/", "photos.zarr")
    with veduta.open("photos.zarr") as collection:
        result = collection.search("sketch.png", box=(40, 20, 300, 200))

Names are imported when they are first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from veduta.boxes import Box
from veduta.errors import Cancelled, InputError, StoreError, VedutaError
from veduta.version import __version__ as __version__

if TYPE_CHECKING:
    from veduta import pfm as pfm
    from veduta.cluster.connection import Cluster as Cluster
    from veduta.kernels.features.grid import GridFeature as GridFeature
    from veduta.pipeline.build.compacting import compact as compact
    from veduta.pipeline.build.hashing import build_hashes as build_hashes
    from veduta.pipeline.build.indexing import index as index
    from veduta.pipeline.build.verifying import verify as verify
    from veduta.pipeline.collection import Collection as Collection
    from veduta.pipeline.collection import open as open
    from veduta.pipeline.demo import demo as demo
    from veduta.pipeline.evaluation import evaluate as evaluate
    from veduta.pipeline.evaluation import read_queries as read_queries
    from veduta.pipeline.feature_registry import register_feature as register_feature
    from veduta.pipeline.search.plan import Options as Options
    from veduta.pipeline.search.queries import Query as Query
    from veduta.pipeline.snapshot.crops import write_crops as write_crops
    from veduta.pipeline.snapshot.pictures import read_image as read_image
    from veduta.pipeline.snapshot.summary import Info as Info
    from veduta.pipeline.snapshot.summary import info as info
    from veduta.results.annotations import write_annotations as write_annotations
    from veduta.results.annotations import write_coco as write_coco
    from veduta.results.page import write_html as write_html
    from veduta.results.records import Match as Match
    from veduta.results.result import Result as Result
    from veduta.results.spreadsheet import write_csv as write_csv
    from veduta.results.trained import save_query as save_query

_HOMES = {
    "Cluster": "cluster.connection",
    "Collection": "pipeline.collection",
    "GridFeature": "kernels.features.grid",
    "Info": "pipeline.snapshot.summary",
    "Match": "results.records",
    "Options": "pipeline.search.plan",
    "Query": "pipeline.search.queries",
    "Result": "results.result",
    "build_hashes": "pipeline.build.hashing",
    "compact": "pipeline.build.compacting",
    "demo": "pipeline.demo",
    "evaluate": "pipeline.evaluation",
    "index": "pipeline.build.indexing",
    "info": "pipeline.snapshot.summary",
    "open": "pipeline.collection",
    "read_queries": "pipeline.evaluation",
    "save_query": "results.trained",
    "read_image": "pipeline.snapshot.pictures",
    "register_feature": "pipeline.feature_registry",
    "verify": "pipeline.build.verifying",
    "write_annotations": "results.annotations",
    "write_coco": "results.annotations",
    "write_crops": "pipeline.snapshot.crops",
    "write_csv": "results.spreadsheet",
    "write_html": "results.page",
}

__all__ = ["Box", "Cancelled", "InputError", "StoreError", "VedutaError", "pfm", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "pfm":
        return import_module("veduta.pfm")
    if name not in _HOMES:
        raise AttributeError(f"module 'veduta' has no attribute {name!r}")
    return getattr(import_module(f"veduta.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
