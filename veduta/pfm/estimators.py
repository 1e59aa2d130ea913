"""PFM as scikit-learn estimators. `X` is an array (images, features, values), or a list of sets.

In a plain table (images, values), each row is a set of one feature.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, column_or_1d, validate_data

from veduta.cluster.connection import Where, computing, connect
from veduta.errors import ImageError, InputError, check_count
from veduta.images.reader import as_picture
from veduta.kernels.pfm.machines import PENALTY, Machine, held_out_scores, make_definite, sharpness
from veduta.kernels.pfm.sets import Measure, check_c
from veduta.pfm.clients import OnDask
from veduta.pipeline.classify.describing import choose_recipe, describe, fit_codebook
from veduta.pipeline.classify.grams import blocks_of, gram, width_of
from veduta.tasks.classify.describing import Named


@dataclass(eq=False, repr=False)
class ImageSets(TransformerMixin, OnDask):
    """Turn paths, Pillow images or arrays into sets: one feature for each cell of a grid.

    Args:
        descriptor: "sift" and "paper" give histograms of dense SIFT words, with Veduta's settings or the
            paper's. `fit` learns their codebook. "dino", or "dino:MODEL", gives DINOv2's patches, which are
            not histograms and go with `feature_kernel="cosine"`.
        words: The size of the codebook, in place of the descriptor's own.
        grid: Cells along each side, in place of the descriptor's own.
        random_state: Seeds the codebook: a number, a `RandomState`, or None for a new one each time.
        client: A Dask client, an address or a `Cluster`. By default each call starts a cluster of threads.
    """

    descriptor: str = "sift"
    _: KW_ONLY
    words: int | None = None
    grid: int | None = None
    random_state: int | np.random.RandomState | None = 0
    client: Where = None

    def fit(self, X: Any, y: Any = None) -> Self:
        seed: Any = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        check_count("random_state", seed, 0, 2**32 - 1)
        recipe, sources, codebook = choose_recipe(self.descriptor, self.words, self.grid), _pictures(X), None
        if recipe.words:
            with self._cluster() as where, connect(where, None) as dask, computing():
                codebook = fit_codebook(dask, sources, recipe, seed, False)[0]
        self.recipe_, self.codebook_ = recipe, codebook
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return (images, cells, values). Of a PDF or a TIFF, the first page is used."""
        check_is_fitted(self)
        sources = _pictures(X)
        with self._cluster() as where, connect(where, None) as dask, computing():
            found = describe(dask, sources, self.recipe_, self.codebook_, pages=False)
        if found.skipped:
            raise ImageError("Cannot use {}: {}.".format(*found.skipped[0]))
        return np.stack(found.sets)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array, tags.input_tags.string = False, True, True
        tags.transformer_tags.preserves_dtype = []
        return tags


@dataclass(eq=False, repr=False)
class _Matcher(OnDask):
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array, tags.input_tags.positive_only = True, self.feature_kernel == "chi2"
        return tags

    def _sets(self, X: Any, reset: bool = False) -> Any:
        """A pandas Series is indexed by label, and not by position."""
        if not _is_table(X):
            return list(X) if hasattr(X, "iloc") else X
        table = validate_data(self, X, reset=reset)
        if self.feature_kernel == "chi2":
            check_non_negative(table, f"{type(self).__name__} with the chi2 kernel")
        return table[:, None]

    def _keep(self, X: Any) -> list[np.ndarray]:
        """Return checked copies of the sets."""
        X = self._sets(X, reset=True)
        for _ in blocks_of(X, "X", Measure.of(**self._settings()), width := width_of(X, "X")):
            pass
        self.n_features_in_ = width
        return [np.array(values, np.float32) for values in X]

    def _gram(self, sets: Any, others: Any = None) -> np.ndarray:
        with self._cluster() as client:
            return gram(sets, others, client=client, **self._settings())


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
        return self._gram(self._sets(X), self.sets_)


@dataclass(eq=False, repr=False, kw_only=True)
class PFMClassifier(ClassifierMixin, _Matcher):
    """A support vector machine on the shifted PFM kernel: one against the rest for several classes.

    `penalty` is the SVM's own C, and `class_weight` scales it for each class: a dict, or "balanced". That
    matters only with a penalty that allows errors, such as 1. The other arguments are those of `gram`. After
    `fit`, `sets_` are the support sets, and `shift_` is what the diagonal got.
    """

    penalty: float = PENALTY
    class_weight: dict | str | None = None

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise InputError("PFMClassifier requires y to be passed, but the target y is None.")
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
        weights = None if self.class_weight is None else compute_sample_weight(self.class_weight, y)
        machine = Machine.fit(matrix, labels, self.penalty, weights)
        enough = np.bincount(labels).min() > 1
        scores = held_out_scores(matrix, labels, self.penalty, weights) if enough else machine.scores(matrix)
        (support, self._machine), self._sharpness = machine.trimmed(), sharpness(scores, labels)
        self.classes_, self.sets_ = classes, [sets[n] for n in support]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (sets, classes) or, for two classes, each set's score for the second."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (sets, classes): a softmax of the scores, scaled to fit those of held-out training sets."""
        return softmax(self._scores(X) * self._sharpness, 1)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._machine.scores(self._gram(self._sets(X), self.sets_))


def _is_table(X: Any) -> bool:
    """Whether it is anything but sets, which scikit-learn then checks in its own words."""
    if issparse(X) or len(getattr(X, "shape", ())) == 2 or not hasattr(X, "__len__"):
        return hasattr(X, "__array__") or issparse(X)
    first = next(iter(X), None) if hasattr(X, "__iter__") else None
    plain = hasattr(X, "dtype") and X.dtype != object and X.ndim == 1
    return plain or (
        isinstance(first, list | tuple | np.ndarray) and len(first) > 0 and np.isscalar(first[0])
    )


def _pictures(X: Any) -> list[Named]:
    if isinstance(X, str) or not hasattr(X, "__iter__") or not (sources := list(map(as_picture, X))):
        raise InputError("`X` must be a list of paths, Pillow images or arrays, with at least one.")
    return [
        (str(source) if hasattr(source, "suffix") else f"X[{n}]", source) for n, source in enumerate(sources)
    ]
