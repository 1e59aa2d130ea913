"""The pages of a PDF, drawn by PDFium as a viewer shows them."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import pypdfium2 as pdfium
from PIL import Image

from veduta.errors import BrokenImageError, ImageError
from veduta.images.bands import Frame, Size
from veduta.images.pdf_contents import has_lost_pictures, page_scale
from veduta.images.pdf_structure import read_structure

_LOCK = threading.RLock()  # PDFium is not thread-safe, even between documents
_BGR = pdfium.raw.FPDFBitmap_BGR
_FLAGS = pdfium.raw.FPDF_ANNOT | pdfium.raw.FPDF_REVERSE_BYTE_ORDER
_LOCKED = {
    pdfium.raw.FPDF_ERR_PASSWORD: "the PDF is locked with a password",
    pdfium.raw.FPDF_ERR_SECURITY: "the PDF is locked in a way that is not read",
}


def count_pages(file: IO[bytes]) -> int:
    with _document(file) as document:
        return len(document)


def page_frame(file: IO[bytes], number: int) -> Frame:
    structure = read_structure(Path(file.name))
    with _document(file) as document:
        with _page(document, number) as page:
            box, sides = page.get_bbox(), page.get_size()
            # This makes stamps and form fields part of the page's content, once it is loaded again.
            pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
        with _page(document, number) as page:
            masks, user_unit = structure.mask_sizes.get(number, {}), structure.user_units.get(number, 1)
            scale = page_scale(page, box, masks, user_unit)
    width, height = (round(side * scale) for side in sides)

    def decode(factor: int) -> Image.Image:
        return _draw(file, number, (math.ceil(width / factor), math.ceil(height / factor)))

    return Frame((width, height), 1, decode)


def _draw(file: IO[bytes], number: int, size: Size) -> Image.Image:
    with (
        _document(file) as document,
        _form_environment(document) as environment,
        _page(document, number) as page,
        closing(pdfium.PdfBitmap.new_native(*size, _BGR, True)) as bitmap,
    ):
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
        pdfium.raw.FORM_OnAfterLoadPage(page, environment)
        try:
            pdfium.raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, *size, 0, _FLAGS)
            pdfium.raw.FPDF_FFLDraw(environment, bitmap, page, 0, 0, *size, 0, _FLAGS)
        finally:
            pdfium.raw.FORM_OnBeforeClosePage(page, environment)
        drawing = bitmap.to_pil().copy()
        if has_lost_pictures(page, drawing):
            raise ImageError("a picture on the page is damaged, or is coded in a way that is not read")
        return drawing


@contextmanager
def _form_environment(document: Any) -> Iterator[Any]:
    """PDFium draws fields only through this. `init_forms` would tint them, and skip unlisted ones."""
    forms = pdfium.raw.FPDF_FORMFILLINFO(version=2)
    environment = pdfium.raw.FPDFDOC_InitFormFillEnvironment(document, forms)
    try:
        yield environment
    finally:
        pdfium.raw.FPDFDOC_ExitFormFillEnvironment(environment)


def _page(document: Any, number: int) -> closing[Any]:
    if not 0 <= number < len(document):
        raise ImageError(f"there is no page {number + 1}")
    return closing(document[number])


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
