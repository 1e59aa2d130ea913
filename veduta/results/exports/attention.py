"""What a learned template attends to, in forms that can be drawn."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from veduta.results.result import Result

_CROP_SIDE = 480
_ORIENTATIONS = 9
_SHADES = 6
_HALF_STROKE = 0.46  # cells


def template_picture(result: Result) -> Image.Image:
    """The query's box, bright where the template weighs most."""
    return heat_map(query_crop(result), cell_energy(result.template, result.feature_weights))


def query_crop(result: Result, side: int = _CROP_SIDE) -> Image.Image:
    """The query box, cut from a picture that may be smaller than the original."""
    (x, y, width, height), picture = result.box, result.picture.convert("RGB")
    across, down = picture.width / result.picture_size[0], picture.height / result.picture_size[1]
    zoom = side / max(width, height)
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    extent = (
        x * across,
        y * down,
        min((x + width) * across, picture.width),
        min((y + height) * down, picture.height),
    )
    return picture.resize(size, Image.Resampling.BICUBIC, extent)


def cell_energy(template: Mapping[str, np.ndarray], feature_weights: Mapping[str, float]) -> np.ndarray:
    """The squared weight in each cell, as (rows, columns) on the finest feature's grid, peaking at 1.

    Features differ in scale, so each one's energy is scaled to average its feature weight.
    """
    rows, columns = max((weights.shape[:2] for weights in template.values()), key=np.prod)
    total = np.zeros((rows, columns), np.float32)
    for name, weights in template.items():
        energy = np.square(weights, dtype=np.float64).sum(axis=2)
        if energy.any():
            share = Image.fromarray(
                (energy / energy.mean() * feature_weights.get(name, 0)).astype(np.float32)
            )
            total += np.asarray(share.resize((columns, rows), Image.Resampling.BILINEAR))
    return total / total.max() if total.any() else total


def heat_map(crop: Image.Image, energy: np.ndarray) -> Image.Image:
    """The crop in grey, tinted from dim blue to bright yellow as the energy rises."""
    low, high = np.percentile(energy, [2, 98])
    level = np.clip((energy - low) / (high - low), 0, 1) if high > low else energy
    smooth = np.asarray(Image.fromarray(level.astype(np.float32)).resize(crop.size, Image.Resampling.BICUBIC))
    ramp = np.array([(44, 52, 104), (150, 72, 122), (240, 130, 72), (255, 238, 150)])
    tint = np.stack([np.interp(smooth, np.linspace(0, 1, len(ramp)), channel) for channel in ramp.T], axis=-1)
    shade = 0.3 + 0.7 * np.asarray(crop.convert("L"))[..., None] / 255
    return Image.fromarray((tint * shade).astype(np.uint8))


def hog_strokes(weights: np.ndarray) -> dict[float, str]:
    """The edges that a HOG template rewards, as SVG path data in units of cells, keyed by opacity.

    Channels o, o + 9 and o + 18 all hold the gradient at 20 o degrees from +x toward +y, up to sign. Their
    positive weights are added, and drawn as one stroke across that gradient.
    """
    rows, columns, _ = weights.shape
    positive = np.maximum(weights[..., : 3 * _ORIENTATIONS], 0)
    strength = positive.reshape(rows, columns, 3, _ORIENTATIONS).sum(axis=2)
    if not strength.any():
        return {}
    shades = np.rint(_SHADES * (strength / strength.max()) ** 1.5)
    paths = {}
    for shade in range(1, _SHADES + 1):
        row, column, orientation = np.nonzero(shades == shade)
        angle = orientation * np.pi / _ORIENTATIONS
        dx, dy = -_HALF_STROKE * np.sin(angle), _HALF_STROKE * np.cos(angle)
        strokes = np.column_stack([column + 0.5 - dx, row + 0.5 - dy, 2 * dx, 2 * dy])
        if len(strokes):
            paths[round(shade / _SHADES, 2)] = "".join(
                "M{:.2f} {:.2f}l{:.2f} {:.2f}".format(*s) for s in strokes
            )
    return paths
