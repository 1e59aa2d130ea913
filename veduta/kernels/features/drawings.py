"""Tell a line drawing from a photo or a painting, and find its strokes and what they enclose."""

import numpy as np
from PIL import Image

STROKE = 1 / 16
"""Of the picture's side: what is dark and thinner than this is ink. Gaps of twice this are closed."""

MOST_INK = 0.35
"""The share of a sketch that strokes may cover. An engraving's hatching covers more."""

EVEN = 0.35
"""How far the paper's tone may vary, as a share of the ink's contrast. A photographed page is uneven."""

LONGEST = 0.3
"""Of the diagonal of all ink: how far some connected strokes of a sketch reach. Letters are shorter."""

SHADE = 0.5
"""How much light is taken from what the strokes enclose."""


def is_sketch(picture: Image.Image) -> bool:
    """Whether a picture is thin, dark strokes on plain paper, and not mere lettering."""
    paper, depth, contrast = _layers(picture)
    darkest, lightest = np.percentile(paper, (7, 93))
    plain = lightest - darkest < EVEN * contrast and (depth > contrast / 6).mean() < MOST_INK
    return bool(plain and _reach(ink(picture)) > LONGEST)


def ink(picture: Image.Image) -> np.ndarray:
    """Whether each pixel lies on a stroke."""
    _, depth, contrast = _layers(picture)
    return depth > contrast / 3


def shade(picture: Image.Image) -> Image.Image:
    """Return a mask that is as light as the shade is deep. A photo shows bodies, and not outlines."""
    from scipy import ndimage

    strokes = ink(picture)
    margin = int(radius := STROKE * strokes.size**0.5) + 2
    swollen = ndimage.distance_transform_edt(~np.pad(strokes, margin)) <= radius
    body = ndimage.distance_transform_edt(ndimage.binary_fill_holes(swollen)) > radius
    return Image.fromarray((body[margin:-margin, margin:-margin] * SHADE * 255).astype(np.uint8))


def _reach(strokes: np.ndarray) -> float:
    """The longest diagonal of any connected strokes, as a share of that of all."""
    import cv2

    marks = strokes.astype(np.uint8)
    boxes = cv2.connectedComponentsWithStats(marks)[2][1:, 2:4]
    _, _, width, height = cv2.boundingRect(marks)
    return float(np.hypot(*boxes.T).max() / np.hypot(width, height))


def _layers(picture: Image.Image) -> tuple[np.ndarray, np.ndarray, float]:
    """The paper's tone, how much darker each pixel is, and how much darker the ink is."""
    import cv2

    tones = np.asarray(picture.convert("L"))
    side = int(STROKE * tones.size**0.5) | 1
    paper = cv2.morphologyEx(tones, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return paper, paper - tones, float(np.percentile(paper - tones, 99.5))
