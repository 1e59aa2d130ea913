"""PFM as scikit-learn estimators. `X` is an array (images, features, values), or a list of sets."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from distributed import Client
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from veduta.cluster.connection import Where, computing, connect
from veduta.errors import ImageError, InputError, check_count
from veduta.images.reader import as_picture
from veduta.kernels.pfm.machines import PENALTY, Machine, make_definite
from veduta.kernels.pfm.sets import Measure, check_c
from veduta.pipeline.classify.describing import choose_recipe, describe, fit_codebook
from veduta.pipeline.classify.grams import blocks_of, gram, width_of
from veduta.tasks.classify.describing import Named


class _OnDask(BaseEstimator):
    """A client is shared between clones, and left out when the estimator is saved."""

    def __sklearn_clone__(self) -> Self:
        settings = self.get_params(deep=False)
        return type(self)(client=settings.pop("client"), **copy.deepcopy(settings))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"client": None} if isinstance(state["client"], Client) else state


@dataclass(eq=False, repr=False)
class ImageSets(TransformerMixin, _OnDask):
    """Turn paths, Pillow images or arrays into sets: one feature for each cell of a grid.

    Args:
        descriptor: "sift" and "paper" give histograms of dense SIFT words, with Veduta's settings or the
            paper's. `fit` learns their codebook. "dino", or "dino:MODEL", gives DINOv2's patches, which are
            not histograms and go with `feature_kernel="cosine"`.
        words: The size of the codebook, in place of the descriptor's own.
        grid: Cells along each side, in place of the descriptor's own.
        random_state: Seeds the codebook.
        client: A Dask client, an address or a `Cluster`. By default each call starts a cluster of threads.
    """

    descriptor: str = "sift"
    _: KW_ONLY
    words: int | None = None
    grid: int | None = None
    random_state: int = 0
    client: Where = None

    def fit(self, X: Any, y: Any = None) -> Self:
        check_count("random_state", self.random_state, 0, 2**32 - 1)
        recipe, sources, codebook = choose_recipe(self.descriptor, self.words, self.grid), _pictures(X), None
        if recipe.words:
            with connect(self.client, None) as dask, computing():
                codebook = fit_codebook(dask, sources, recipe, self.random_state, False)[0]
        self.recipe_, self.codebook_ = recipe, codebook
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return (images, cells, values). Of a TIFF, the first page is used."""
        check_is_fitted(self)
        sources = _pictures(X)
        with connect(self.client, None) as dask, computing():
            found = describe(dask, sources, self.recipe_, self.codebook_, pages=False)
        if found.skipped:
            raise ImageError("Cannot use {}: {}.".format(*found.skipped[0]))
        return np.stack(found.sets)


@dataclass(eq=False, repr=False)
class _Matcher(_OnDask):
    c: float = 5.0
    _: KW_ONLY
    constraint: str = "both"
    similarity: str = "pfm"
    feature_kernel: str = "chi2"
    gamma: float = 1.0
    client: Where = None

    def _settings(self) -> dict[str, Any]:
        names = "constraint", "similarity", "feature_kernel", "gamma"
        return {"c": check_c(self.c), **{name: getattr(self, name) for name in names}}

    def _keep(self, X: Any) -> list[np.ndarray]:
        """Return checked copies of the sets."""
        X = _sets(X)
        for _ in blocks_of(X, "X", Measure.of(**self._settings()), width_of(X, "X")):
            pass
        return [np.array(values, np.float32) for values in X]

    def _gram(self, sets: Any, others: Any = None) -> np.ndarray:
        return gram(_sets(sets), others, client=self.client, **self._settings())


@dataclass(eq=False, repr=False, kw_only=True)
class PFMKernel(TransformerMixin, _Matcher):
    """Turn sets into their similarities to the training sets, for `SVC(kernel="precomputed")` and its like.

    With `shift`, `fit_transform` adds `shift_ = max(-lambda_min, 0)` to the diagonal, which makes the
    training matrix a valid kernel. `transform` never does. The other arguments are those of `gram`.
    """

    shift: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        self.sets_ = self._keep(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        matrix = self._gram(self.fit(X).sets_)
        self.shift_ = make_definite(matrix) if self.shift else 0.0
        return matrix

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._gram(X, self.sets_)


@dataclass(eq=False, repr=False, kw_only=True)
class PFMClassifier(ClassifierMixin, _Matcher):
    """A support vector machine on the shifted PFM kernel: one against the rest for several classes.

    `penalty` is the SVM's own C. The other arguments are those of `gram`. After `fit`, `sets_` are the
    support sets, and `shift_` is what the diagonal got.
    """

    penalty: float = PENALTY

    def fit(self, X: Any, y: Any) -> Self:
        sets, y = self._keep(X), column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(labels) != len(sets):
            raise InputError(f"There are {len(labels):,} labels for {len(sets):,} sets.")
        if len(classes) < 2:
            raise InputError("Training needs at least two classes, and there is one class.")
        if not 0 < self.penalty < np.inf:
            raise InputError(f"`penalty` must be a positive number, not {self.penalty!r}.")
        matrix = self._gram(sets)
        self.shift_ = make_definite(matrix)
        support, self._machine = Machine.fit(matrix, labels, self.penalty).trimmed()
        self.classes_, self.sets_ = classes, [sets[n] for n in support]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (sets, classes) or, for two classes, each set's score for the second."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._machine.scores(self._gram(X, self.sets_))


def _sets(X: Any) -> Any:
    """A pandas Series is indexed by label, and not by position."""
    return list(X) if hasattr(X, "iloc") else X


def _pictures(X: Any) -> list[Named]:
    if isinstance(X, str) or not hasattr(X, "__iter__") or not (sources := list(map(as_picture, X))):
        raise InputError("`X` must be a list of paths, Pillow images or arrays, with at least one.")
    return [
        (str(source) if hasattr(source, "suffix") else f"X[{n}]", source) for n, source in enumerate(sources)
    ]
