"""A Gram matrix written to Zarr: claim the path, store the sets, then let each task write its own blocks."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import Client

from veduta.cluster.connection import Where, computing, connect
from veduta.cluster.progress import follow
from veduta.cluster.workers import check_requirements, submit
from veduta.errors import InputError
from veduta.kernels.pfm.recipes import Recipe
from veduta.kernels.pfm.sets import Block, Measure
from veduta.pipeline.classify import grams
from veduta.pipeline.classify.describing import (
    choose_recipe,
    default_descriptor,
    fit_codebook,
    in_parts,
    list_folder,
    picture_run,
    provide_network,
)
from veduta.results.files import check_outside_stores
from veduta.storage import outputs
from veduta.storage.files.places import locate
from veduta.storage.grams import CODEBOOK, SAMPLE, StoredGram
from veduta.tasks.classify.grams import Stretch, gram_block, write_sets
from veduta.tasks.requirements import Requirements
from veduta.text import encodable

if TYPE_CHECKING:
    import xarray as xr


def write_gram(
    sets: Any,
    out: str | os.PathLike[str],
    others: Any = None,
    *,
    names: Sequence[str] | None = None,
    other_names: Sequence[str] | None = None,
    c: float | Sequence[float] = 5.0,
    constraint: str = "both",
    similarity: str = "pfm",
    feature_kernel: str | None = None,
    gamma: float | None = None,
    descriptor: str | None = None,
    words: int | None = None,
    grid: int | None = None,
    client: Where = None,
    workers: int | None = None,
    progress: bool = False,
) -> xr.DataArray:
    """Write what `gram` returns to the Zarr folder `out`, and return it as a lazy labelled array.

    No process holds more than a few blocks. The same call resumes a run that was cut short.

    Args:
        sets: As for `gram`, or a folder of images. Unreadable files are listed in the attribute `skipped`.
        out: Where the matrix goes. One of other inputs or settings is refused.
        others: The columns of a rectangular matrix, of the same kind as `sets`.
        names, other_names: The coordinates of arrays of sets. By default their numbers.
        feature_kernel, gamma: By default "chi2" and 1 for arrays, and the descriptor's own for images.
        descriptor, words, grid: How images become sets; see `ImageSets`. The codebook is learned from `sets`.
            By default a matrix that was begun keeps its descriptor, and a new one takes "dino".

    The other arguments are those of `gram`.
    """
    images = isinstance(sets, str | os.PathLike)
    if others is not None and isinstance(others, str | os.PathLike) != images:
        raise InputError("`sets` and `others` must both be folders of images, or both be sets of features.")
    check_outside_stores(locate(out))
    stored, recipe = StoredGram(locate(out), several=np.ndim(c) > 0), Recipe()
    if images:
        recipe = choose_recipe(descriptor or _descriptor_of(stored) or default_descriptor(words), words, grid)
    kernel = feature_kernel or recipe.feature_kernel, recipe.gamma if gamma is None else gamma
    measure = Measure.of(c, constraint, similarity, *kernel)
    given = [("row", "sets", sets, names), ("column", "others", others, other_names)][
        : 1 + (others is not None)
    ]
    sides: list[_Folder] | list[_Arrays]
    if images:
        sides = [_Folder(axis, folder, recipe, measure) for axis, _, folder, _ in given]
    else:
        sides = [_Arrays(*side, measure, grams.width_of(sets, "sets")) for side in given]
    settings = asdict(measure) | {"cs": list(map(repr, measure.cs)), "recipe": images and asdict(recipe)}
    inputs = hashlib.sha256(
        repr([settings, np.ndim(c), [side.digest for side in sides]]).encode()
    ).hexdigest()
    with connect(client, workers, processes=images, progress=progress) as dask, computing():
        stored.claim(inputs, settings)
        check_requirements(dask, Requirements(stored.location))
        provide_network(dask, recipe)
        parts = [side.store(dask, stored, progress) for side in sides]
        skipped = [entry for side in sides for entry in side.skipped]
        _compute(dask, stored, measure, parts, progress)
        stored.root.complete(skipped=skipped)
    return stored.open()


def _descriptor_of(stored: StoredGram) -> str | None:
    """That of a matrix that was begun."""
    if not (recipe := outputs.check_free(stored.location, "gram").get("recipe")):
        return None
    if recipe["model"]:
        return f"dino:{recipe['model']}"
    return "sift" if recipe["root"] else "paper"


class _Arrays:
    """The rows or columns, given as sets. They are read one block at a time."""

    def __init__(
        self, axis: str, argument: str, sets: Any, names: Sequence[str] | None, measure: Measure, width: int
    ) -> None:
        self._axis, self._given = axis, (sets, argument, measure, width)
        self.skipped: list[tuple[str, str]] = []
        grams.width_of(sets, argument)
        self._names = [encodable(str(name)) for name in (range(len(sets)) if names is None else names)]
        if len(self._names) != len(sets):
            raise InputError(f"There are {len(self._names):,} names for the {len(sets):,} of `{argument}`.")
        digest = hashlib.sha256(repr(self._names).encode())
        for _, (features, starts) in self._blocks():
            digest.update(features.tobytes() + starts.tobytes())
        self.digest = digest.hexdigest()

    def _blocks(self) -> Iterator[tuple[slice, Block]]:
        return grams.blocks_of(*self._given)

    def store(self, client: Client, stored: StoredGram, progress: bool) -> dict[str, dict[str, Any]]:
        parts = {}
        for n, (rows, block) in enumerate(self._blocks()):
            if not stored.part(part := f"{self._axis}-{n}"):
                stored.write_part(part, self._names[rows], block)
            parts[part] = stored.part(part)
        return parts


class _Folder:
    """The rows or columns, given as images."""

    def __init__(self, axis: str, folder: Any, recipe: Recipe, measure: Measure) -> None:
        self._axis, self._recipe, self._measure = axis, recipe, measure
        self._files, listing = list_folder(folder)
        self.digest = [(file.name, file.size, file.modified) for file in listing.files]
        self.skipped = list(listing.skipped)

    def store(self, client: Client, stored: StoredGram, progress: bool) -> dict[str, dict[str, Any]]:
        if self._recipe.words and not stored.words.is_complete():
            codebook, sample = fit_codebook(client, self._files, self._recipe, 0, progress)
            stored.words.add(CODEBOOK, codebook)
            stored.words.add(SAMPLE, sample)
            stored.words.complete()
        files = {f"{self._axis}-{n}": some for n, some in enumerate(in_parts(self._files))}
        lacking, how = [part for part in files if not stored.part(part)], (self._recipe, self._measure)
        writing = picture_run(
            client, self._files, write_sets, lambda n, some: (stored, lacking[n], some, *how), stored.location
        )
        writing.run("Describing", [files[part] for part in lacking], progress)
        parts = {part: stored.part(part) for part in files}
        self.skipped += [entry for facts in parts.values() for entry in facts["skipped"]]
        if not any(facts["sets"] for facts in parts.values()):
            name, reason = self.skipped[-1]
            raise InputError(f"No image for the {self._axis}s could be read. The last, {name}: {reason}.")
        return parts


def _compute(
    client: Client,
    stored: StoredGram,
    measure: Measure,
    sides: list[dict[str, dict[str, Any]]],
    progress: bool,
) -> None:
    """With one side the matrix is square, and only the blocks on and above its diagonal are computed."""
    square, both = len(sides) == 1, (sides[0], sides[-1])
    names = [[name for part in side if side[part]["sets"] for name in stored.names(part)] for side in sides]
    steps = [math.ceil(grams.BLOCK_FEATURES / max(facts["most"] for facts in side.values())) for side in both]
    rows, columns = (list(_stretches(side, step)) for side, step in zip(both, steps, strict=True))
    stored.lay_out((names[0], names[-1]), measure.cs, [rows[0][0].stop, columns[0][0].stop])
    sizes = {
        submit(client, Requirements(), gram_block, stored, measure, left, right, square): 1
        for n, left in enumerate(rows)
        for right in (columns[n:] if square else columns)
    }
    follow(client, "Matching", sizes, progress)


def _stretches(parts: dict[str, dict[str, Any]], step: int) -> Iterator[Stretch]:
    """Cut the sets of some parts into runs of equal length."""
    counts = [facts["sets"] for facts in parts.values()]
    spans = list(zip(parts, np.cumsum([0, *counts]).tolist(), counts, strict=False))
    for first in range(0, sum(counts), step):
        end = min(first + step, sum(counts))
        pieces = [(part, max(first - start, 0), min(end - start, count)) for part, start, count in spans]
        yield slice(first, end), [piece for piece in pieces if piece[1] < piece[2]]
