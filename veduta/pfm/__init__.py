"""Probabilistic Feature Matching (PFM): how alike two sets of features, or two images, are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veduta.pfm.classification import evaluate as evaluate
    from veduta.pfm.classification import predict as predict
    from veduta.pfm.classification import train as train
    from veduta.pfm.estimators import ImageSets as ImageSets
    from veduta.pfm.estimators import PFMClassifier as PFMClassifier
    from veduta.pfm.estimators import PFMKernel as PFMKernel
    from veduta.pfm.pairs import Matching as Matching
    from veduta.pfm.pairs import match as match
    from veduta.pfm.pictures import draw_match as draw_match
    from veduta.pipeline.classify.gram_files import write_gram as write_gram
    from veduta.pipeline.classify.grams import gram as gram

_HOMES = {
    "ImageSets": "pfm.estimators",
    "Matching": "pfm.pairs",
    "PFMClassifier": "pfm.estimators",
    "PFMKernel": "pfm.estimators",
    "draw_match": "pfm.pictures",
    "evaluate": "pfm.classification",
    "gram": "pipeline.classify.grams",
    "match": "pfm.pairs",
    "predict": "pfm.classification",
    "train": "pfm.classification",
    "write_gram": "pipeline.classify.gram_files",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'veduta.pfm' has no attribute {name!r}")
    return getattr(import_module(f"veduta.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
