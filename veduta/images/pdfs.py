"""The pages of a PDF, drawn by PDFium as a viewer shows them."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from veduta.errors import BrokenImageError, ImageError
from veduta.images.bands import Frame

DPI = 200
"""Of a page that is no scan."""
SCAN = 0.6
"""A picture that covers this share of its page is the page's scan, and gives the page its resolution."""

_LOCK = threading.RLock()  # PDFium is not thread-safe, even between documents
_BGR, _FLAGS = pdfium.raw.FPDFBitmap_BGR, pdfium.raw.FPDF_ANNOT | pdfium.raw.FPDF_REVERSE_BYTE_ORDER
_LOCKED = {
    pdfium.raw.FPDF_ERR_PASSWORD: "the PDF is locked with a password",
    pdfium.raw.FPDF_ERR_SECURITY: "the PDF is locked in a way that is not read",
}


def count_pages(file: IO[bytes]) -> int:
    with _document(file) as document:
        return len(document)


def page_frame(file: IO[bytes], number: int) -> Frame:
    with _page(file, number) as page:
        scale = max(_scan_scales(page), default=DPI / 72)
        width, height = (round(side * scale) for side in page.get_size())

    def decode(factor: int) -> Image.Image:
        size = math.ceil(width / factor), math.ceil(height / factor)
        with _page(file, number) as page, closing(pdfium.PdfBitmap.new_native(*size, _BGR, True)) as bitmap:
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
            pdfium.raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, *size, 0, _FLAGS)
            return bitmap.to_pil().copy()

    return Frame((width, height), 1, decode)


def _scan_scales(page: Any) -> Iterator[float]:
    """Yield the pixels to a point of each large picture, along its finer side."""
    for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        linear, holder = np.eye(2), picture
        while holder is not None:
            linear, holder = linear @ np.reshape(holder.get_matrix().get()[:4], (2, 2)), holder.container
        if abs(np.linalg.det(linear)) >= SCAN * math.prod(page.get_size()) > 0:
            scale = float(max(picture.get_px_size() / np.linalg.norm(linear, axis=1)))
            yield from [scale] * (scale >= 0.5)  # a coarser one is a tint behind the page's text


@contextmanager
def _page(file: IO[bytes], number: int) -> Iterator[Any]:
    with _document(file) as document:
        if not 0 <= number < len(document):
            raise ImageError(f"there is no page {number + 1}")
        with closing(document[number]) as page:
            yield page


@contextmanager
def _document(file: IO[bytes]) -> Iterator[Any]:
    with _LOCK:
        try:
            document = pdfium.PdfDocument(file)
        except pdfium.PdfiumError as error:
            reason = _LOCKED.get(error.err_code, "the PDF is truncated or damaged, or has no pages")
            raise BrokenImageError(reason) from None
        with closing(document):
            yield document
