"""What is drawn on a page of a PDF: how fine it is, and whether PDFium can decode its pictures."""

import io
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from veduta.images import jpegs
from veduta.images.pdf_structure import MaskSizes

VECTOR_DPI = 200
"""The resolution that text and drawings need."""
SCAN_SHARE = 0.6
"""Pictures that together cover this share of a page are its scan."""
ICON_SHARE = 0.01
"""Pictures that together cover less, such as a logo, do not make the page finer."""
TINT_DPI = 36
"""A coarser picture is a tint behind the page's text."""
MOST_REFINED_PIXELS = 100_000_000
"""Only its scan makes a page larger than this."""
LOST_SHARE = 0.1
"""A page is not read if pictures that cover this share of it cannot be decoded."""
BLANK_SHARE = 0.9
"""A picture is examined if this share of its place on the drawn page has a single tone."""

_POINTS_AN_INCH = 72
_DEEPEST_FORM = 32
_FLATE_STEP_BYTES = 1 << 14
_PLAIN_TONES = 2
"""The tones of a truly blank picture deviate by no more than this."""

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top in the page's units."""


class Placement(NamedTuple):
    """Where an object is drawn: its `matrix` to the page, and the `bounds` and `share` of what is visible."""

    matrix: Any
    bounds: Bounds
    share: float


def page_scale(page: Any, box: Bounds, masks: MaskSizes, user_unit: float) -> float:
    """The pixels to a unit of the page that show its finest content within the crop `box`."""
    pictures: list[tuple[float, float]] = []
    covered, drawn_over = 0.0, False
    for drawn in page.get_objects(max_depth=_DEEPEST_FORM):
        if drawn.type == pdfium.raw.FPDF_PAGEOBJ_IMAGE:
            placement, size = _placement(drawn, box), drawn.get_px_size()
            if placement.share:
                sides = np.linalg.norm(np.reshape(placement.matrix.get()[:4], (2, 2)), axis=1)
                pictures.append(
                    (float(max(np.maximum(size, masks.get(size, size)) / sides)), placement.share)
                )
                covered += placement.share
        elif covered >= SCAN_SHARE and not drawn_over:
            drawn_over = _is_visible_vector(drawn)
    scan, finest = _scale_covering(pictures, SCAN_SHARE), _scale_covering(pictures, ICON_SHARE)
    if drawn_over or scan < TINT_DPI / _POINTS_AN_INCH:
        finest = max(finest, VECTOR_DPI / _POINTS_AN_INCH * user_unit)
    return max(scan, min(finest, math.sqrt(MOST_REFINED_PIXELS / _area(box))))


def has_lost_pictures(page: Any, drawing: Image.Image) -> bool:
    """Whether the page's `drawing` lacks pictures. PDFium reports no error, and leaves their places blank."""
    blank = list(_blank_pictures(page, drawing))
    if sum(share for _, share in blank) < LOST_SHARE:
        return False
    return sum(share for picture, share in blank if not _is_decoded(picture)) >= LOST_SHARE


def _blank_pictures(page: Any, drawing: Image.Image) -> Iterator[tuple[Any, float]]:
    """Yield each picture whose place has nearly one tone, with its share of the page."""
    positions = pdfium.PdfPosConv(page, (0, 0, *drawing.size, 0))
    for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE], _DEEPEST_FORM):
        _, bounds, share = _placement(picture, page.get_bbox())
        if share:
            corners = np.array([positions.to_bitmap(*bounds[:2]), positions.to_bitmap(*bounds[2:])])
            place = (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
            tones = drawing.resize((64, 64), Image.Resampling.NEAREST, place).convert("L").histogram()
            if max(tones) >= BLANK_SHARE * sum(tones):
                yield picture, share


def _is_decoded(picture: Any) -> bool:
    """PDFium refuses most damaged streams, but fills up a bad JPEG or Flate stream with one tone."""
    filters = picture.get_filters()
    try:
        if filters == ["FlateDecode"]:
            return picture.get_metadata().bits_per_pixel > 0 and _is_whole_flate(bytes(picture.get_data()))
        if filters[-1:] == ["DCTDecode"]:
            small = jpegs.decode(io.BytesIO(picture.get_data(decode_simple=True)), 8)
            if np.std(np.asarray(small.convert("L"))) > _PLAIN_TONES:
                darkest, lightest = picture.get_bitmap().to_pil().convert("L").getextrema()
                return bool(darkest < lightest)
        picture.get_bitmap()
    except MemoryError:
        raise
    except Exception:  # Each codec has errors of its own.
        return False
    return True


def _is_whole_flate(data: bytes) -> bool:
    stream = zlib.decompressobj()
    for start in range(0, len(data), _FLATE_STEP_BYTES):
        stream.decompress(data[start : start + _FLATE_STEP_BYTES])
    return stream.eof


def _placement(picture: Any, box: Bounds) -> Placement:
    matrix, holder = picture.get_matrix(), picture.container
    while holder is not None:
        matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
    left, bottom, right, top = whole = matrix.on_rect(0, 0, 1, 1)
    bounds = max(left, box[0]), max(bottom, box[1]), min(right, box[2]), min(top, box[3])
    area = abs(matrix.a * matrix.d - matrix.b * matrix.c)
    if not (area and _area(bounds)):
        return Placement(matrix, bounds, 0)
    return Placement(matrix, bounds, area * _area(bounds) / _area(whole) / _area(box))


def _area(bounds: Bounds) -> float:
    return max(bounds[2] - bounds[0], 0) * max(bounds[3] - bounds[1], 0)


def _scale_covering(pictures: Sequence[tuple[float, float]], wanted: float) -> float:
    """Of (scale, share) pairs, the finest scale that is reached on the `wanted` share of the page, or 0."""
    covered = 0.0
    for scale, share in sorted(pictures, reverse=True):
        covered += share
        if covered >= wanted:
            return scale
    return 0


def _is_visible_vector(drawn: Any) -> bool:
    """Recognised text lies invisibly over many scans."""
    if drawn.type == pdfium.raw.FPDF_PAGEOBJ_TEXT:
        return pdfium.raw.FPDFTextObj_GetTextRenderMode(drawn) != pdfium.raw.FPDF_TEXTRENDERMODE_INVISIBLE
    return drawn.type == pdfium.raw.FPDF_PAGEOBJ_PATH
