"""The demo's book: made-up pages on which woodcuts, cut from the sample photos, are printed again."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from veduta.results.files import jpeg, write_file
from veduta.samples import bundled_photos

SIZE = 300, 420

_BLOCKS = {"astronaut.png": (80, 10, 380, 370), "camera.png": (90, 50, 430, 460)}
_PAGES = {
    1820: {"astronaut.png": (70, 30)},
    1826: {"camera.png": (20, 200)},
    1831: {},
    1838: {"astronaut.png": (125, 190)},
    1845: {"camera.png": (90, 40)},
    1861: {"astronaut.png": (30, 110)},
}
"""By year, the blocks on each page and their places."""
CATALOGUE = "image,title,printer,date,credit\n" + "".join(
    f"page-{year}.jpg,A made-up page of {year},Press {'ABC'[n // 2]},{year},"
    "Drawn by Veduta from the photos in CREDITS.txt\n"
    for n, year in enumerate(_PAGES)
)


def write_pages(folder: Path) -> None:
    """Write `pages/` and `catalogue.csv`. A block is more worn each time that it is printed."""
    photos = dict(bundled_photos())
    blocks = {name: woodcut(Image.open(io.BytesIO(photos[name])).crop(box)) for name, box in _BLOCKS.items()}
    (folder / "pages").mkdir(parents=True, exist_ok=True)
    write_file(folder / "catalogue.csv", CATALOGUE.encode())
    for year, places in _PAGES.items():
        printed = page(
            year, {place: blocks[name] for name, place in places.items()}, wear=(year - 1820) / 200
        )
        write_file(folder / f"pages/page-{year}.jpg", jpeg(printed), over_picture=True)


def woodcut(photo: Image.Image, size: tuple[int, int] = (150, 180)) -> Image.Image:
    """Hatching that is thicker where the photo is darker, in a frame."""
    grey = ImageOps.autocontrast(photo.convert("L").resize((2 * size[0], 2 * size[1])))
    tones = np.asarray(grey.filter(ImageFilter.UnsharpMask(6, 120)))
    lines = 120 + 50 * np.sin(np.add.outer(np.arange(grey.height), np.arange(grey.width) / 3))
    return ImageOps.expand(Image.fromarray(np.uint8(255) * (tones > lines)[3:-3, 3:-3]), 3).reduce(2)


def page(
    seed: int, blocks: Mapping[tuple[int, int], Image.Image], wear: float = 0, size: Sequence[int] = SIZE
) -> Image.Image:
    """Lines of random words, with some blocks at their places. `wear` is the share of ink that fails."""
    from scipy.ndimage import gaussian_filter

    random, sheet = np.random.default_rng(seed), Image.new("L", (size[0], size[1]), 255)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for top in range(20, sheet.height - 25, 15):
        pen.text(
            (20, top), "".join(random.choice([*"etaoinsrldcumpbg    "], (sheet.width - 40) // 5)), 0, font
        )
    for (x, y), block in blocks.items():
        pen.rectangle((x - 10, y - 10, x + block.width + 10, y + block.height + 10), 255)
        sheet.paste(block, (x, y))
    sheet = sheet.rotate(random.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, fillcolor=255)
    patches = gaussian_filter(random.standard_normal(sheet.size[::-1]), 3)
    ink = (1 - np.asarray(sheet) / 255) * np.where(patches < np.quantile(patches, wear), 0.15, 0.85)
    return Image.fromarray(
        ((1 - ink[..., None]) * (random.uniform(-8, 8) + np.array((240, 228, 205)))).astype(np.uint8)
    )
