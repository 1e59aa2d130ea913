"""The demo's collection: photos that scikit-image and scikit-learn ship, and a sketch of a detail of one."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from veduta.boxes import Box
from veduta.errors import InputError, VedutaError
from veduta.results.files import write_file

_CC_BY = "CC BY 2.0, https://creativecommons.org/licenses/by/2.0/"
_CREDITS = {
    "skimage/data": {
        "astronaut.png": "NASA. Public domain.",
        "brick.png": "CC0Textures. CC0.",
        "camera.png": "Lav Varshney. CC0.",
        "cell.png": "Paul Müller, Mirjam Schürmann, Salvatore Girardo, Gheorghe Cojoc, Jochen Guck. CC0.",
        "chelsea.png": "Stefan van der Walt. CC0.",
        "clock_motion.png": "Stefan van der Walt. Public domain.",
        "coffee.png": "Rachel Michetti, courtesy of Pikolo Espresso Bar. CC0.",
        "coins.png": "Brooklyn Museum Collection. No known copyright restrictions.",
        "grass.png": "linolafett on DeviantArt. CC0.",
        "gravel.png": "CC0Textures. CC0.",
        "hubble_deep_field.jpg": "NASA. Public domain.",
        "ihc.png": "Center for Microscopy and Molecular Imaging. No known copyright restrictions.",
        "retina.jpg": "Mikael Häggström. CC0.",
        "rocket.jpg": "SpaceX. Public domain.",
        "text.png": "Wikipedia, File:Corner.png. Public domain.",
    },
    "sklearn/datasets/images": {
        "china.jpg": f"https://www.flickr.com/photos/danielbuechele/6061409035/ by danielbuechele. {_CC_BY}",
        "flower.jpg": f"https://www.flickr.com/photos/vultilion/6056698931/ by vultilion. {_CC_BY}",
    },
}
PHOTOS = {name for names in _CREDITS.values() for name in names}
_SUBJECT = "coffee.png"
_DETAIL = Box(62, 6, 432, 392)
_ZOOM = 2


@dataclass(frozen=True)
class Sample:
    """A small collection, a query, and the right answer.

    Attributes:
        photos: The folder to index.
        sketch: The query.
        image: The photo that was sketched, relative to `photos`.
        box: The part of that photo that the sketch shows.
    """

    photos: Path
    sketch: Path
    image: str
    box: Box


def write_samples(folder: Path) -> Sample:
    """Write `photos/`, `sketch.png` and `CREDITS.txt` in `folder`, leaving alone those already there.

    Raises:
        InputError: One of the names is taken by a different file, in which case nothing is written; or the
            folder cannot be written.
    """
    sample = Sample(folder / "photos", folder / "sketch.png", _SUBJECT, _DETAIL)
    files = {sample.photos / name: content for name, content in bundled_photos()}
    files[sample.sketch] = _sketch(files[sample.photos / _SUBJECT])
    files[folder / "CREDITS.txt"] = _credits().encode()
    try:
        for path, content in files.items():
            if path.exists() and (not path.is_file() or path.read_bytes() != content):
                raise InputError(
                    f"{path} exists and is not the demo's file. Move it, or choose another folder."
                )
        sample.photos.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {error.filename} for the demo: {str(error.strerror).lower()}."
        ) from error
    for path, content in files.items():
        if not path.exists():
            write_file(path, content)
    return sample


def negative(photos: Path) -> Image.Image:
    """A negative of the cat, lying askew. Neither its keypoints nor an upright template fit the photo."""
    with Image.open(photos / "chelsea.png") as cat:
        inverted = ImageOps.invert(cat.crop((80, 0, 380, 300)).convert("L"))
    return inverted.rotate(50, Image.Resampling.BICUBIC, fillcolor=128)


def has_samples(folder: Path) -> bool:
    """Whether `write_samples` has been to a folder."""
    credits = folder / "CREDITS.txt"
    return credits.is_file() and credits.read_bytes() == _credits().encode()


def bundled_photos() -> Iterator[tuple[str, bytes]]:
    for source, names in _CREDITS.items():
        package, inside = source.split("/", 1)
        spec = find_spec(package)  # found and not imported, which is slow for scikit-learn
        for name in names:
            path = Path(spec.origin).parent / inside / name if spec and spec.origin else None
            if path is None or not path.is_file():
                raise VedutaError(f"The demo needs {source}/{name}, which the installed {package} lacks.")
            yield name, path.read_bytes()


def _credits() -> str:
    lines = [f"photos/{name}: {credit}" for names in _CREDITS.values() for name, credit in names.items()]
    return (
        "The photos are unchanged copies of sample images from scikit-image and scikit-learn.\n"
        f"sketch.png is drawn by Veduta from a detail of photos/{_SUBJECT}.\n\n"
        + "\n".join(sorted(lines))
        + "\n"
    )


def _sketch(photo: bytes) -> bytes:
    """A pencil drawing of the detail, as a PNG: its outlines, each gone over twice by an unsteady hand."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(0)
    x, y, width, height = _DETAIL
    grey = np.asarray(Image.open(io.BytesIO(photo)).convert("L"))[y : y + height, x : x + width] / 255
    fine = 2 * _ZOOM  # drawn at twice the size, for smooth lines
    graphite = np.zeros((height * fine, width * fine), np.float32)
    outlines = list(_outlines(grey))
    for wobble, pressure in ((0.7, 0.9), (1.7, 0.45)):
        layer = Image.new("F", graphite.shape[::-1])
        pen = ImageDraw.Draw(layer)
        for outline in outlines:
            for stroke in _strokes(outline, wobble, rng):
                force = pressure * rng.uniform(0.7, 1) * np.sin(np.linspace(0.4, 2.8, len(stroke))) ** 0.6
                for start, end, dark in zip(stroke * fine, stroke[1:] * fine, force, strict=False):
                    pen.line([*start, *end], fill=float(dark), width=round(2 + 4 * dark))
        graphite = 1 - (1 - graphite) * (1 - np.asarray(layer))
    graphite = gaussian_filter(graphite, 1.0)[::2, ::2]
    tooth = gaussian_filter(rng.standard_normal(graphite.shape), 0.6)
    light = (1 - np.clip(graphite * (1 + 0.45 * tooth), 0, 0.85)) * (1 + 0.008 * tooth)
    buffer = io.BytesIO()
    Image.fromarray((light[..., None] * (246, 242, 232)).clip(0, 255).astype(np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def _outlines(grey: np.ndarray) -> Iterator[np.ndarray]:
    """The longer edges of a picture, each as an (n, 2) chain of x, y."""
    from skimage.feature import canny

    edges = canny(grey, sigma=1.8, low_threshold=0.05, high_threshold=0.19, mode="nearest")
    points = [(int(x), int(y)) for y, x in np.argwhere(edges)]
    left = set(points)
    steps = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
    for start in points:
        if start not in left:
            continue
        left.remove(start)
        chain = [start]
        for _ in range(2):  # away from the start in one direction, then in the other
            while near := [p for dx, dy in steps if (p := (chain[-1][0] + dx, chain[-1][1] + dy)) in left]:
                left.remove(near[0])
                chain.append(near[0])
            chain.reverse()
        if len(chain) >= 24:
            yield np.array(chain) + 0.5


def _strokes(outline: np.ndarray, wobble: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """An outline as short overlapping strokes that stray by about `wobble` pixels and overshoot."""
    from scipy.ndimage import gaussian_filter1d

    start = 0
    while start < len(outline) - 6:
        length = int(rng.integers(25, 70))
        stroke = gaussian_filter1d(outline[start : start + length], 2, axis=0, mode="nearest")
        drift = gaussian_filter1d(rng.standard_normal(stroke.shape), 8, axis=0)
        stroke += wobble * (5 * drift + 0.5 * rng.standard_normal(2))
        yield np.vstack([stroke, stroke[-1] + (stroke[-1] - stroke[-5]) * rng.uniform(0.3, 1.5)])
        start += length - 5
