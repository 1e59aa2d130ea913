"""The one reader of pictures, for collection images and queries alike.

Every function is thread-safe, and raises `ImageError` for anything that is wrong with a file. That is a
`BrokenImageError` only if the fault surely lies in the file's bytes.
"""

import hashlib
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile

from veduta.errors import BrokenImageError, ImageError, InputError, check_count
from veduta.images import decoders, exif, formats, tones
from veduta.images.bands import Frame
from veduta.images.faults import explained, open_watched
from veduta.images.proportions import stated_aspect, stretched
from veduta.paths import user_path

MAX_PIXELS = 500_000_000
MIN_SIDE = 16


class Shunned:
    """Stands in for a picture that must not be opened."""

    REASON = "reading it crashes the worker, or takes more memory than the worker has"

    def fetch(self, folder: Path) -> Path:
        raise ImageError(self.REASON)


PictureInput = Path | Image.Image | np.ndarray | Shunned

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Picture:
    """A decoded picture."""

    image: Image.Image
    """Upright, in its true shape, in mode L or RGB. It may be reduced, and spans the whole original."""
    size: tuple[int, int]
    """Width and height of the original, upright, in the file's pixels."""

    @property
    def true_size(self) -> tuple[int, int]:
        """`size` in square pixels. It differs only if the image has other proportions, beyond rounding."""
        across, down = self.image.width * self.size[1], self.image.height * self.size[0]
        return self.size if abs(across - down) <= 2 * sum(self.size) else stretched(self.size, across / down)

    def to_true(self, box: Sequence[float]) -> tuple[float, float, float, float]:
        """Turn a box in pixels of `size` into one in pixels of `true_size`."""
        return _rescaled(box, self.size, self.true_size)

    def to_file(self, box: Sequence[float]) -> tuple[float, float, float, float]:
        return _rescaled(box, self.true_size, self.size)


def _rescaled(
    box: Sequence[float], old: Sequence[int], new: Sequence[int]
) -> tuple[float, float, float, float]:
    (x, y, width, height), across, down = box, new[0] / old[0], new[1] / old[1]
    return x * across, y * down, width * across, height * down


def as_picture(image: object, what: str = "A picture") -> PictureInput:
    """Check what a user gave as a picture. A path then means the same to every worker."""
    if isinstance(image, str | os.PathLike):
        return user_path(image).absolute()
    if not isinstance(image, Image.Image | np.ndarray):
        raise InputError(f"{what} is a file's path, a Pillow image or an array, not {type(image).__name__}.")
    return image


def with_page(source: PictureInput, page: int | None) -> tuple[PictureInput, int]:
    """Return a picture and its page from 0, given a page from 1 or a path such as `book.pdf#3`."""
    if page is not None:
        check_count("page", page, 1, 10**7)
    elif isinstance(source, Path) and not os.path.lexists(source):
        file, _, number = str(source).rpartition("#")
        if number.isdecimal() and int(number):
            return Path(file), int(number) - 1
    return source, (page or 1) - 1


def read_picture(
    source: PictureInput,
    *,
    page: int = 0,
    area: float | Callable[[tuple[int, int]], float] | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Picture:
    """Decode a file, Pillow image or array as it looks: upright, unstretched, in 8 bits, on white paper.

    `page` counts from 0. `area` is the number of pixels that the caller needs, or gives that for the
    picture's size: a larger picture is reduced where that is cheap, but never below it. None asks for all.
    """
    with _frame(source, page, max_pixels) as frame:
        area = area(stretched(frame.size, frame.aspect)) if callable(area) else area
        detail = math.prod(frame.size) * min(frame.aspect, 1 / frame.aspect)  # The coarser side counts.
        factor = 1 if area is None else int(math.sqrt(detail / max(area, 1)))
        image = frame.decode(max(min(factor, min(frame.size) // MIN_SIDE), 1))
        if frame.aspect != 1:
            (width, height), (across, down) = stretched(frame.size, frame.aspect), image.size
            scale = max(across / frame.size[0], down / frame.size[1])
            image = image.resize((round(width * scale), round(height * scale)), Image.Resampling.BICUBIC)
        if frame.orientation in _TURNS:
            image = image.transpose(_TURNS[frame.orientation])
        if isinstance(image, ImageFile.ImageFile):  # It would keep the file's orientation.
            image = image.copy()
        image.info = {}
        return Picture(image, _upright_size(frame))


def picture_size(source: PictureInput, *, page: int = 0, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """Width and height of the upright picture, from the header."""
    with _frame(source, page, max_pixels) as frame:
        return _upright_size(frame)


def count_pages(path: Path) -> int:
    """The pages of a PDF, or of a TIFF that has several, and otherwise 0.

    The lost rest of a truncated TIFF counts as one page.
    """
    with explained(), open_watched(path) as file:
        if (kind := _kind(file)) == "PDF":
            from veduta.images import pdfs

            return pdfs.count_pages(file)
        if kind != "TIFF":
            return 0
        from veduta.images import tiffs

        return count if (count := sum(1 for _ in tiffs.pages(file))) > 1 else 0


def embedded_files(path: Path) -> list[str]:
    """The names of the files that a PDF carries as attachments or as a portfolio."""
    with explained(), open_watched(path) as file:
        if _kind(file) != "PDF":
            return []
        from veduta.images import pdf_structure

        return pdf_structure.read_structure(path).embedded_files


def file_origin(path: Path) -> exif.Origin:
    with explained(), open_watched(path) as file:
        return exif.Origin() if (kind := _kind(file)) == "PDF" else exif.read_origin(file, kind)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with explained(), open_watched(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _upright_size(frame: Frame) -> tuple[int, int]:
    width, height = frame.size
    return (height, width) if 5 <= frame.orientation <= 8 else (width, height)


@contextmanager
def _frame(source: PictureInput, page: int, max_pixels: int) -> Iterator[Frame]:
    """Open a source and check its size."""
    if isinstance(source, Shunned):
        raise ImageError(source.REASON)
    with explained():
        # Pillow misreads some deep and turned TIFFs, so go back to the file of one that it has yet to load.
        if isinstance(source, ImageFile.ImageFile) and source.format == "TIFF" and source.tile:
            source = Path(os.fsdecode(source.filename)) if source.filename and not source.tell() else source
        if isinstance(source, Image.Image | np.ndarray):
            if page:
                raise ImageError(f"there is no page {page + 1}")
            yield _memory_frame(source, max_pixels)
        else:
            with open_watched(source) as file:
                frame = _file_frame(file, page)
                _check_size(frame.size, max_pixels)
                yield frame


def _file_frame(file: BufferedReader, page: int) -> Frame:
    kind = _kind(file)
    if kind == "PDF":
        from veduta.images import pdfs

        return pdfs.page_frame(file, page)
    if kind == "TIFF" and page >= 0:
        from veduta.images import tiffs

        for found in itertools.islice(tiffs.pages(file), page, None):
            if found is None:
                raise EOFError("it ends before this page")
            return tiffs.page_frame(file, found)
    elif page == 0:
        return decoders.file_frame(file, kind)
    raise ImageError(f"there is no page {page + 1}")


def _memory_frame(source: Image.Image | np.ndarray, max_pixels: int) -> Frame:
    if isinstance(source, Image.Image):
        _check_size(source.size, max_pixels)
        source.load()  # Loading turns a TIFF upright and drops its orientation.
        # A copy keeps the file's resolutions, even if it was resized to its true shape.
        aspect = stated_aspect(source) if isinstance(source, ImageFile.ImageFile) else 1
        return Frame(
            source.size, decoders.orientation(source), partial(decoders.reduce_image, source), aspect
        )
    if (
        source.ndim < 2
        or source.shape[2:] not in ((), (1,), (2,), (3,), (4,))
        or source.dtype.kind not in "buif"
    ):
        raise ImageError(
            "an image array holds numbers in the shape (height, width) or (height, width, 1 to 4 channels), "
            f"not {source.dtype} in the shape {source.shape}"
        )
    size = (source.shape[1], source.shape[0])
    _check_size(size, max_pixels)
    return Frame(size, 1, partial(tones.render_array, source))


def _check_size(size: tuple[int, int], max_pixels: int) -> None:
    width, height = size
    if width * height > max_pixels:
        raise ImageError(f"too large: {width} x {height} pixels is over the limit of {max_pixels:,} pixels")
    if min(size) < MIN_SIDE:
        raise BrokenImageError(
            f"too small: {width} x {height} pixels, and each side needs at least {MIN_SIDE}"
        )


def _kind(file: BufferedReader) -> str:
    if not (head := file.read(formats.HEAD_BYTES)):
        raise BrokenImageError("the file is empty")
    kind = formats.kind_by_content(head, Path(file.name).suffix)
    if kind is None:
        raise BrokenImageError("not an image in a known format")
    if kind not in formats.READABLE:
        raise ImageError(f"{kind} files are not read")
    return kind
