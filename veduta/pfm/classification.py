"""Train, apply and evaluate classifiers on a folder that has a folder of images for each class."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client

from veduta.cluster.connection import Where, computing, connect
from veduta.errors import InputError, check_count
from veduta.images.reader import as_picture
from veduta.kernels.pfm import grids, machines
from veduta.kernels.pfm.protocols import Protocol
from veduta.kernels.pfm.recipes import Recipe
from veduta.kernels.pfm.sets import Measure
from veduta.pipeline.classify.describing import (
    choose_recipe,
    default_descriptor,
    describe,
    fit_codebook,
    list_folder,
)
from veduta.pipeline.classify.summing import Comparison
from veduta.pipeline.classify.trials import run_trials
from veduta.results.evaluation import METHODS, Evaluation
from veduta.results.files import check_outside_stores
from veduta.results.predictions import Predictions
from veduta.storage.classifiers import Classifier, check_target
from veduta.storage.files.places import locate
from veduta.tasks.classify.describing import Named
from veduta.text import encodable

CS = 0, 0.01, 0.1, 1, 5, np.inf
MOST_TRAINED, MOST_EVALUATED = 20_000, 5000
"""Images at most, since their Gram matrices are held in memory."""
TUNING = 1500
"""C is chosen on about this many images at most."""


@dataclass(frozen=True)
class Training:
    """Images by class, the C that was chosen, its cross-validated accuracy, and the skipped files.

    `weights` are those of the fixed grids, if the descriptor has any.
    """

    classes: dict[str, int]
    c: float
    accuracy: float
    skipped: list[tuple[str, str]]
    weights: tuple[float, ...] = ()


def train(
    folder: str | os.PathLike[str],
    model: str | os.PathLike[str],
    *,
    c: float | Sequence[float] | None = None,
    constraint: str = "both",
    descriptor: str | None = None,
    words: int | None = None,
    grid: int | None = None,
    seed: int = 0,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Training:
    """Learn to tell the classes of a folder apart, and save the classifier as the Zarr folder `model`.

    Of several values of `c`, cross-validation chooses one, and with `sift` it also weighs three grids.
    The `descriptor` is "dino" by default. The rest is as for `ImageSets` and `gram`.
    """
    descriptor = descriptor or default_descriptor(words)
    (recipe, layout), location = _recipe(descriptor, words, grid), locate(model)
    cs, data = _values_of_c(c, constraint), _Classes(folder, MOST_TRAINED, seed)
    check_outside_stores(location)
    check_target(location)
    with connect(client, workers, processes=True, progress=progress) as dask, computing():
        data.describe(dask, recipe, data.files, progress)
        compare = Comparison(recipe, layout, dask, progress)
        few = np.sort(
            np.concatenate([members[: max(TUNING // len(data.classes), 2)] for members in data.shuffled()])
        )
        moving = compare.moving(data.sets[few], c=cs, constraint=constraint)
        fixed = compare.fixed(data.sets[few])
        weights = grids.best_layout(moving[0], fixed, data.labels[few])
        merits = [
            machines.cross_validate(grids.summed(candidate, fixed, weights), data.labels[few])
            for candidate in moving
        ]
        best = int(np.argmax([area for area, _ in merits]))
        if len(few) == len(data.sets):
            matrix = grids.summed(moving[best], fixed, weights)
        else:
            matrix = compare.summed(weights, data.sets, c=cs[best], constraint=constraint)
    machines.make_definite(matrix)
    support, machine = machines.Machine.fit(matrix, data.labels).trimmed()
    kept = data.codebook, cs[best], constraint, data.sets[support], machine, weights
    Classifier(data.classes, recipe, *kept).write(location)
    counts = dict(zip(data.classes, data.counts, strict=True))
    return Training(counts, cs[best], merits[best][1], data.skipped, weights)


def predict(
    model: str | os.PathLike[str],
    images: Any,
    *,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Predictions:
    """Classify a file, the images under a folder, or a list of files, folders, Pillow images and arrays."""
    saved, sources, skipped = Classifier.read(locate(model)), [], []
    listed = (
        list(images)
        if isinstance(images, Iterable) and not isinstance(images, str | np.ndarray)
        else [images]
    )
    for n, image in enumerate(listed):
        if isinstance(source := as_picture(image), Path) and source.is_dir():
            files, listing = list_folder(source)
            prefix = f"{Path(encodable(os.fspath(image))).as_posix()}/" if len(listed) > 1 else ""
            sources += [(prefix + name, path) for name, path in files]
            skipped += [(prefix + name, reason) for name, reason in listing.skipped]
        else:
            sources.append(
                (encodable(os.fspath(image)) if isinstance(source, Path) else f"images[{n}]", source)
            )
    with connect(client, workers, progress=progress) as dask, computing():
        found = describe(dask, sources, saved.recipe, saved.codebook, progress)
        if not found.sets:
            first = " The first, {}: {}.".format(*found.skipped[0]) if found.skipped else ""
            raise InputError(f"There is no image that can be read.{first}")
        compare = Comparison(saved.recipe, bool(saved.weights), dask, progress)
        parts = (found.sets[first : first + 4096] for first in range(0, len(found.sets), 4096))
        scores = [
            saved.machine.scores(
                compare.summed(saved.weights, part, saved.sets, c=saved.c, constraint=saved.constraint)
            )
            for part in parts
        ]
    return Predictions(found.names, saved.classes, np.concatenate(scores), skipped + found.skipped)


def evaluate(
    folder: str | os.PathLike[str],
    *,
    protocol: str = "thirds",
    splits: int = 50,
    c: float | Sequence[float] | None = None,
    descriptor: str | None = None,
    words: int | None = None,
    grid: int | None = None,
    codebook_from: str | os.PathLike[str] | None = None,
    seed: int = 0,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Measure the accuracy at the equal error rate of each class against the rest, for PFM1, PFM2 and PFM3.

    Args:
        folder: Has a folder of images for each class.
        protocol: "thirds" tests on a third of each class. "graz01" and "graz02" are the paper's.
        splits: How many random splits to average.
        c: The values of C to try. In each split, the training images choose among them.
        codebook_from: Other images to learn the codebook from. By default it sees test images, unlabelled.
    """
    check_count("splits", splits, 1, 1000)
    descriptor = descriptor or default_descriptor(words)
    (recipe, layout), cs = _recipe(descriptor, words, grid), _values_of_c(c, "both")
    data = _Classes(folder, MOST_EVALUATED, seed)
    Protocol(protocol, data.classes, data.counts)  # refuses a small class before the long part
    teachers = data.files if codebook_from is None else list_folder(codebook_from)[0]
    with connect(client, workers, processes=True, progress=progress) as dask, computing():
        data.describe(dask, recipe, teachers, progress)
        plan, trials = Protocol(protocol, data.classes, data.counts), {}
        fixed = (compare := Comparison(recipe, layout, dask, progress)).fixed(data.sets)
        for method, constraint in METHODS.items():
            grams = compare.moving(data.sets, c=cs, constraint=constraint)
            found = run_trials(grams, fixed, cs, data.labels, plan, splits, seed)
            trials[method] = dict(zip((data.classes[n] for n in plan.sought), found, strict=True))
    notes = list(plan.notes)
    if recipe.words and not codebook_from:
        notes.append("The codebook saw the test images, without their labels.")
    counts = dict(zip(data.classes, data.counts, strict=True))
    return Evaluation(protocol, descriptor, cs, counts, trials, notes, data.skipped)


def _recipe(descriptor: str, words: int | None, grid: int | None) -> tuple[Recipe, bool]:
    """Return the recipe, and whether fixed grids are added, as they are to `sift` unless a grid is named."""
    recipe = choose_recipe(descriptor, words, grid)
    return (grids.counting(recipe), True) if descriptor == "sift" and grid is None else (recipe, False)


def _values_of_c(c: float | Sequence[float] | None, constraint: str) -> tuple[float, ...]:
    return tuple(sorted(set(Measure.of(CS if c is None else c, constraint, "pfm", "chi2", 1).cs)))


class _Classes:
    """The images of each class. `describe` gives them `sets` and `labels`, and drops the unreadable."""

    def __init__(self, folder: str | os.PathLike[str], most: int, seed: int) -> None:
        check_count("seed", seed, 0, 2**32 - 1)
        (files, listing), self._folder, self._seed = list_folder(folder), folder, seed
        self.files = [(name, path) for name, path in files if "/" in name]
        loose = [(name, "it is in no class's folder") for name, _ in files if "/" not in name]
        self.skipped = listing.skipped + loose
        if len(self.files) > most:
            raise InputError(f"{folder} has {len(self.files):,} images, and the limit is {most:,}.")
        self.classes = sorted({name.split("/")[0] for name, _ in self.files})
        self._label(name for name, _ in self.files)

    def _label(self, names: Iterable[str]) -> None:
        if len(self.classes) < 2:
            raise InputError(
                f"{self._folder} needs a folder of images for each of two or more classes, "
                f"and has {len(self.classes)}."
            )
        owners = [name.split("/")[0] for name in names]
        self.labels, found = np.searchsorted(self.classes, owners), Counter(owners)
        self.counts = [found[name] for name in self.classes]
        if min(self.counts) < 2:
            name = self.classes[int(np.argmin(self.counts))]
            raise InputError(f"The class {name} needs at least 2 readable images, and has {found[name]}.")

    def describe(self, client: Client, recipe: Recipe, teachers: Sequence[Named], progress: bool) -> None:
        self.codebook = (
            fit_codebook(client, teachers, recipe, self._seed, progress)[0] if recipe.words else None
        )
        found = describe(client, self.files, recipe, self.codebook, progress)
        self._label(found.names)
        self.sets, self.skipped = np.stack(found.sets), self.skipped + found.skipped

    def shuffled(self) -> list[np.ndarray]:
        """Each class's images in a seeded order."""
        random = np.random.default_rng(self._seed)
        return [random.permutation(np.flatnonzero(self.labels == n)) for n in range(len(self.classes))]
