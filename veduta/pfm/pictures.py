"""Match two pictures, and draw the result."""

import os
from typing import Any

import numpy as np
from PIL import Image

from veduta.errors import ImageError
from veduta.images.reader import as_picture, read_picture
from veduta.kernels.pfm.grids import MOVING
from veduta.kernels.pfm.recipes import AREA, learn_codebook
from veduta.kernels.pfm.sets import Measure
from veduta.pfm.pairs import match
from veduta.pipeline.classify.describing import SAMPLES_A_WORD, choose_recipe
from veduta.results.matching import draw
from veduta.storage.classifiers import Classifier
from veduta.storage.files.places import locate
from veduta.tasks.classify.describing import describe_images, sample_descriptors


def draw_match(
    first: Any,
    second: Any,
    *,
    c: float = 0.02,
    constraint: str = "both",
    descriptor: str = "paper",
    grid: int | None = None,
    model: str | os.PathLike[str] | None = None,
) -> Image.Image:
    """Return two pictures side by side, with the matching probabilities on the edges between their cells.

    Each is a path, a Pillow image or an array. A saved classifier, `model`, supplies the descriptor, the
    grid and the codebook. Without one, the codebook is learned from the two pictures.
    """
    images = [_read(first, "first"), _read(second, "second")]
    named = [("", image) for image in images]
    saved = Classifier.read(locate(model)) if model else None
    recipe, codebook = (
        (saved.recipe, saved.codebook) if saved else (choose_recipe(descriptor, None, grid), None)
    )
    measure = Measure.of(c, constraint, "pfm", recipe.feature_kernel, recipe.gamma)
    if recipe.words and codebook is None:
        sample = sample_descriptors(named, recipe, SAMPLES_A_WORD * recipe.words // 10, [0])
        codebook = learn_codebook([sample], recipe.words, 0)
    sets = describe_images(named, recipe, codebook).sets
    sets = list(MOVING.sets(np.array(sets))) if saved and saved.weights else sets
    found = match(measure.feature_similarities(*sets), c, constraint)
    caption = (
        f"Similarity {found.similarity:.3f} of {len(sets[0])}, at C = {c:g} with the constraint {constraint}"
    )
    return draw(images, np.asarray(found.probabilities), caption)


def _read(image: Any, which: str) -> Image.Image:
    try:
        return read_picture(as_picture(image), area=AREA).image
    except ImageError as error:
        shown = image if isinstance(image, str | os.PathLike) else f"the {which} image"
        raise ImageError(f"Cannot use {shown}: {error}.") from error
