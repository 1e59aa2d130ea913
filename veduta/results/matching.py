"""A picture of the matching probabilities between the grid cells of two images."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

_SIDE, _GAP, _MARGIN, _FOOT = 1280, 360, 40, 90  # drawn at twice the final size, for smooth lines
_PAPER, _INK = (247, 244, 238), (37, 34, 29)
_COLOURS = "#ffcf33", "#5ad1ff", "#ff7b5c", "#7ee081", "#e79cff", "#ffffff", "#ff9ec4", "#b8c7ff", "#d6f25a"
_FAINTEST = 0.02
_MOST_LABELS = 24


def draw(images: Sequence[Image.Image], probabilities: np.ndarray, caption: str) -> Image.Image:
    """An edge's width follows its probability, and the likeliest edges carry theirs as a number."""
    shown = [
        image.convert("RGB").resize([max(side * _SIDE // max(image.size), _SIDE // 4) for side in image.size])
        for image in images
    ]
    height, grid = max(image.height for image in shown), math.isqrt(len(probabilities))
    size = sum(image.width for image in shown) + _GAP + 2 * _MARGIN, height + 2 * _MARGIN + _FOOT
    canvas = Image.new("RGB", size, _PAPER)
    pen, font, centres = ImageDraw.Draw(canvas), ImageFont.load_default(30), []
    for image, left in zip(shown, (_MARGIN, _MARGIN + shown[0].width + _GAP), strict=True):
        corner, cell = np.array([left, _MARGIN + (height - image.height) // 2]), np.divide(image.size, grid)
        canvas.paste(ImageEnhance.Brightness(image).enhance(0.75), tuple(corner.tolist()))
        places = [corner + cell * (x, y) for y in range(grid) for x in range(grid)]
        for place in places:
            pen.rectangle([*place, *(place + cell)], outline=_PAPER, width=2)
        # Centres are staggered, so that the edges from one row of cells do not lie on each other.
        centres.append([p + cell * (0.5, 0.2 + 0.6 * (n % grid + 0.5) / grid) for n, p in enumerate(places)])
    order = np.argsort(-probabilities, axis=None, kind="stable")
    edges = [
        (i, j) for i, j in zip(*np.divmod(order, grid**2), strict=True) if probabilities[i, j] >= _FAINTEST
    ]
    for i, j in reversed(edges):
        width, ends = max(round(14 * probabilities[i, j]), 2), [*centres[0][i], *centres[1][j]]
        pen.line(ends, _INK, width + 2)
        pen.line(ends, _COLOURS[i % len(_COLOURS)], width)
    for side in centres:
        for centre in side:
            pen.circle(tuple(centre), 11, "white", _INK, 3)
    labelled: list[np.ndarray] = []
    for i, j in edges[:_MOST_LABELS]:
        spots = (centres[0][i] + share * (centres[1][j] - centres[0][i]) for share in 0.5 + _outward())
        spot = next((p for p in spots if all((abs(p - q) > (92, 46)).any() for q in labelled)), None)
        if spot is not None:
            labelled.append(spot)
            pen.rounded_rectangle(
                [*(spot - (42, 20)), *(spot + np.array((42, 20)))], 12, _COLOURS[i % len(_COLOURS)], _INK, 2
            )
            pen.text(tuple(spot), f"{probabilities[i, j]:.2f}", _INK, font, "mm")
    pen.text((size[0] / 2, size[1] - _FOOT / 2 - 10), caption, _INK, ImageFont.load_default(38), "mm")
    return canvas.reduce(2)


def is_drawing(path: Path) -> bool:
    """Whether a file is what `draw` makes, which is known by its margin."""
    with suppress(OSError, Image.DecompressionBombError), Image.open(path, formats=["PNG"]) as image:
        return image.crop((0, 0, image.width, _MARGIN // 4)).getcolors(1) == [
            (image.width * (_MARGIN // 4), _PAPER)
        ]
    return False


def _outward() -> np.ndarray:
    """Offsets along an edge from its middle, nearest first."""
    return np.array(sorted(np.linspace(-0.42, 0.42, 29), key=abs))
