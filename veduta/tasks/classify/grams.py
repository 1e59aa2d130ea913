"""Write one piece of a Gram matrix's output. Each task leaves what is already there, so it may run twice."""

from collections.abc import Sequence

from veduta.kernels.pfm.recipes import Recipe
from veduta.kernels.pfm.sets import Measure
from veduta.storage.grams import CODEBOOK, Pieces, StoredGram
from veduta.tasks.classify.describing import Named, describe_images

Stretch = tuple[slice, Pieces]
"""Some rows or columns of the matrix, and where their sets are."""


def write_sets(
    stored: StoredGram, part: str, files: Sequence[Named], recipe: Recipe, measure: Measure
) -> None:
    found = describe_images(files, recipe, stored.words.read(CODEBOOK) if recipe.words else None)
    block = measure.pack(found.sets, "sets", 0, found.sets[0].shape[1]) if found.sets else None
    stored.write_part(part, found.names, block, found.skipped)


def gram_block(stored: StoredGram, measure: Measure, left: Stretch, right: Stretch, square: bool) -> None:
    """In a square matrix, the block's mirror image is written too."""
    (rows, above), (columns, beside) = left, right
    mirrored = square and rows != columns
    if stored.has_block(rows, columns) and (not mirrored or stored.has_block(columns, rows)):
        return
    values = measure.between(stored.sets(above), None if square and not mirrored else stored.sets(beside))
    stored.write_block(rows, columns, values)
    if mirrored:
        stored.write_block(columns, rows, values.swapaxes(1, 2))
