"""Learn a codebook from some pictures and describe them, on Dask."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from distributed import Client

from veduta import backbones
from veduta.cluster.crash_isolation import IsolatingRun
from veduta.cluster.models import provide
from veduta.cluster.workers import check_requirements
from veduta.errors import InputError
from veduta.images.reader import Shunned
from veduta.kernels.pfm.recipes import Recipe, learn_codebook
from veduta.sources.folder import list_images
from veduta.sources.listing import Listing
from veduta.storage.files.places import is_remote, locate
from veduta.tasks.classify.describing import (
    Described,
    Named,
    describe_images,
    sample_descriptors,
    try_picture,
)
from veduta.tasks.requirements import Requirements

DEFAULT_DESCRIPTOR = "dino"
SAMPLE_IMAGES = 128
SAMPLES_A_WORD = 60
LEAST_SAMPLES = 50_000
FILES_A_TASK = 32


def default_descriptor(words: int | None) -> str:
    """A number of words asks for the descriptor that has a codebook."""
    return DEFAULT_DESCRIPTOR if words is None else "sift"


def provide_network(client: Client, recipe: Recipe) -> None:
    if recipe.model:
        provide(client, backbones.choose("dino", recipe.model))


def choose_recipe(descriptor: str, words: int | None, grid: int | None) -> Recipe:
    """`dino:MODEL` names a DINOv2 model or its folder."""
    kind, _, model = str(descriptor).partition(":")
    recipe = Recipe.named(kind if kind == "dino" else descriptor, words, grid)
    return recipe if recipe.words else replace(recipe, model=backbones.choose(kind, model).model)


def list_folder(folder: str | os.PathLike[str]) -> tuple[list[Named], Listing]:
    if is_remote(location := locate(folder)):
        raise InputError(f"PFM reads images from a folder, and not from S3. Copy {location} to one.")
    listing = list_images(Path(location))
    unread = [(f"{kind} files", f"this kind is not read ({n:,} found)") for kind, n in listing.unread.items()]
    if not listing.files:
        raise listing.refusal(location)
    listing.skipped.extend(unread)
    return [(file.name, cast(Path, file.path)) for file in listing.files], listing


def picture_run(
    client: Client,
    sources: Sequence[Named],
    task: Callable[..., Any],
    arguments: Callable[[int, list[Named]], tuple],
    store: str | None = None,
) -> IsolatingRun[Named]:
    requirements = Requirements.of(store, [source for _, source in sources])
    check_requirements(client, requirements)
    return IsolatingRun(
        client, requirements, task, arguments, try_picture, lambda named: (named[0], Shunned())
    )


def in_parts(sources: Sequence[Named], size: int | None = None) -> list[Sequence[Named]]:
    size = size or FILES_A_TASK
    return [sources[first : first + size] for first in range(0, len(sources), size)]


def fit_codebook(
    client: Client, sources: Sequence[Named], recipe: Recipe, seed: int, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the codebook, and the descriptors that it was learned from: some of evenly spaced pictures."""
    chosen = [sources[n] for n in np.unique(np.linspace(0, len(sources) - 1, SAMPLE_IMAGES).astype(int))]
    count = -(-max(SAMPLES_A_WORD * recipe.words, LEAST_SAMPLES) // len(chosen))
    sampling = picture_run(
        client, chosen, sample_descriptors, lambda n, part: (part, recipe, count, [seed, n])
    )
    if not len(samples := np.concatenate(sampling.run("Sampling", in_parts(chosen, 8), progress))):
        name, reason = describe(client, sources[:1], recipe, None, pages=False).skipped[0]
        raise InputError(f"None of the images could be read. The first, {name}: {reason}.")
    pieces = np.array_split(samples, samples.nbytes // 2**22 + 1)  # Dask warns of one large graph
    sent = [client.submit(np.asarray, piece, pure=False) for piece in pieces]
    return client.submit(learn_codebook, sent, recipe.words, seed, pure=False).result(), samples


def describe(
    client: Client,
    sources: Sequence[Named],
    recipe: Recipe,
    codebook: np.ndarray | None,
    progress: bool = False,
    pages: bool = True,
) -> Described:
    """Return the pictures' sets, in order."""
    provide_network(client, recipe)
    describing = picture_run(
        client, sources, describe_images, lambda _, part: (part, recipe, codebook, pages)
    )
    whole = Described()
    for found in describing.run("Describing", in_parts(sources), progress):
        whole.names += found.names
        whole.sets += found.sets
        whole.skipped += found.skipped
    return whole
