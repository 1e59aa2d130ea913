"""A pickle names the module of each class, so the modules in which a release had classes stay importable."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "kernels.exemplar": "kernels.learn.exemplar",
    "pipeline.answers": "pipeline.search.answers",
    "pipeline.changes": "pipeline.snapshot.changes",
    "pipeline.cluster": "cluster.connection",
    "pipeline.cluster_file": "cluster.cluster_file",
    "pipeline.compacting": "pipeline.build.compacting",
    "pipeline.pictures": "pipeline.snapshot.pictures",
    "pipeline.queries": "pipeline.search.queries",
    "pipeline.summary": "pipeline.snapshot.summary",
    "pipeline.verifying": "pipeline.build.verifying",
}


def keep_old_names() -> None:
    for old, new in _MOVED.items():
        sys.modules[f"veduta.{old}"] = module = ModuleType(f"veduta.{old}")
        vars(module)["__getattr__"] = partial(_moved, f"veduta.{new}")


def _moved(module: str, name: str) -> Any:
    if not name.lstrip("_")[:1].isupper():  # tools that go through all modules must not import these
        raise AttributeError(name)
    return getattr(import_module(module), name)
