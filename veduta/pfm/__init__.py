"""Probabilistic Feature Matching (PFM): how alike two sets of features, or two images, are."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
