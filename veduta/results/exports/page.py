"""Results as one self-contained HTML page."""

from typing import Any

import numpy as np

from veduta.boxes import Box
from veduta.results.exports.attention import hog_strokes, template_picture
from veduta.results.exports.contact_sheet import write_contact_sheet
from veduta.results.exports.link_files import write_link_page
from veduta.results.exports.motif_page import write_motif_page
from veduta.results.files import Target, jpeg
from veduta.results.links import Links
from veduta.results.records import Match
from veduta.results.rendering import write_page
from veduta.results.result import Exported, Result, as_figures, as_motifs, listed

_QUERY_SIDE = 720


def write_html(results: Exported | Links, path: Target) -> None:
    """Write a page of links, or with a section for each query, motif or kind of figure. It needs no network.

    Raises:
        InputError: The path cannot be written. An earlier file there is kept.
    """
    if isinstance(results, Links):
        write_link_page(results, path)
        return
    if (figures := as_figures(results)) is not None:
        write_contact_sheet(figures, path)
        return
    listing, pictures = listed(results), _Pictures()
    if (motifs := as_motifs(results, listing)) is not None:
        write_motif_page(motifs, path)
        return
    sections = [_section(result, pictures) for result in listing]
    write_page("page.html.jinja", path, sections=sections, pictures=pictures.ids)


class _Pictures:
    """The page's JPEGs. Each is embedded once, stretched to its original size, and then shown by id."""

    def __init__(self) -> None:
        self.ids: dict[tuple[bytes, tuple[int, int]], str] = {}

    def add(self, content: bytes, size: tuple[int, int]) -> str:
        return self.ids.setdefault((content, size), f"picture-{len(self.ids)}")


def _section(result: Result, pictures: _Pictures) -> dict[str, Any]:
    picture = result.picture.convert("RGB")
    picture.thumbnail((_QUERY_SIDE, _QUERY_SIDE))
    heat = jpeg(template_picture(result)) if result.template else None
    hog = result.template.get("hog")
    return {
        "result": result,
        "picture": pictures.add(jpeg(picture), result.picture_size),
        "heat": heat and pictures.add(heat, (result.box.width, result.box.height)),
        "strokes": None if hog is None else hog_strokes(hog),
        "alignments": [_alignment(match, result.box) for match in result.matches],
        "thumbnails": [
            pictures.add(result.thumbnails(n), match.image_size) for n, match in enumerate(result.matches)
        ],
    }


def _alignment(match: Match, query: Box) -> str:
    """The SVG matrix that comes nearest to laying a match's corners on those of the query's box."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * query[2:]
    matrix = np.linalg.lstsq(np.c_[match.corners, np.ones(4)], corners)[0]
    return " ".join(f"{value:.6g}" for value in matrix.ravel())
