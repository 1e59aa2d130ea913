"""Pages that compare pictures cut from the originals: a motif through time, and a view then and now."""

import re
from collections.abc import Sequence

import numpy as np
from PIL import Image

from veduta.errors import InputError
from veduta.kernels.discover import wear
from veduta.paths import Folder
from veduta.pipeline.snapshot.crops import from_originals
from veduta.results.exports.attention import query_crop
from veduta.results.files import Target, jpeg
from veduta.results.motifs import MOST_COMPARED, Motif
from veduta.results.rendering import data_uri, write_page
from veduta.results.result import Result
from veduta.sources.dates import date_order

COMPARED_SIDE_PIXELS = 480
VIEW_SIDE_PIXELS = 1600
SHOWN_VIEWS = 5


def agreement(motif: Motif, folder: Folder = None) -> np.ndarray:
    """For each pair of a motif's matches, how well their lines agree: 1 if wholly, and about 0 if not at all.

    The matches are cut from the indexed `folder`, which by default is where they were indexed.
    """
    return _compared(motif, range(len(motif.matches)), folder)[1].agreement


def write_history(motif: Motif, path: Target, folder: Folder = None, home: str | None = None) -> None:
    """Write a page with all of a motif's impressions in the order of date and page, any two of which compare.

    Args:
        folder: As for `agreement`.
        home: The address of a page to link back to.
    """
    matches = motif.matches
    order = sorted(
        range(len(matches)),
        key=lambda n: (date_order(matches[n].date), _naturally(matches[n].image), matches[n].page or 0),
    )
    crops, compared = _compared(motif, order, folder)
    inks = [data_uri(jpeg(Image.fromarray(np.uint8(255 * (1 - ink))), 80)) for ink in compared.ink]
    impressions = [(matches[n], jpeg(crop, 80)) for n, crop in zip(order, crops, strict=True)]
    content = {"inks": inks, "agreement": compared.agreement.astype(float).round(2).tolist()}
    write_page("history.html.jinja", path, motif=motif, impressions=impressions, content=content, home=home)


def write_then_and_now(result: Result, path: Target, folder: Folder = None, home: str | None = None) -> None:
    """Write a page that lays the query over each of its first convincing matches, with a slider.

    If none is convincing, it has the best match, and says so. The arguments are as for `write_history`.
    """
    if not (isinstance(result, Result) and result.matches) or result.provenance.get("query", {}).get(
        "words_alone"
    ):
        raise InputError("Then and now needs the result of a search for a picture, with a match.")
    chosen = [n for n, match in enumerate(result.matches) if match.convincing][:SHOWN_VIEWS] or [0]
    crops = from_originals(result, chosen, folder, VIEW_SIDE_PIXELS)
    views = [(result.matches[n], jpeg(crop)) for n, crop in zip(chosen, crops, strict=True)]
    then = data_uri(jpeg(query_crop(result, VIEW_SIDE_PIXELS)))
    write_page("then_and_now.html.jinja", path, result=result, views=views, content={"then": then}, home=home)


def _compared(
    motif: Motif, indexes: Sequence[int], folder: Folder
) -> tuple[list[Image.Image], wear.Compared]:
    if not isinstance(motif, Motif):
        raise InputError(f"Impressions are compared within one motif, and not {type(motif).__name__}.")
    if len(indexes) > MOST_COMPARED:
        raise InputError(f"{motif.title} has over {MOST_COMPARED:,} impressions to compare. Split it first.")
    size = [max(round(side * COMPARED_SIDE_PIXELS / max(motif.box[2:])), 8) for side in motif.box[2:]]
    cut = from_originals(motif, indexes, folder, 2 * COMPARED_SIDE_PIXELS)
    enlargement = max(COMPARED_SIDE_PIXELS / np.median([max(crop.size) for crop in cut]).item(), 1)
    crops = [crop.resize(size, Image.Resampling.LANCZOS) for crop in cut]
    return crops, wear.compare([np.asarray(crop.convert("L")) for crop in crops], enlargement)


def _naturally(name: str) -> list:
    """So that f2 comes before f10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d{1,18})", name))]
