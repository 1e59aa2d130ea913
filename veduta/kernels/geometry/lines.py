"""Compare the thin lines of two pictures by a matched filter, whatever their ink and whatever lies over them.

The pictures must be aligned to about a pixel, so a rough map is first refined on a small copy of the query.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft

from veduta.kernels.geometry.matching import Fit
from veduta.kernels.geometry.poses import affine, turned
from veduta.kernels.geometry.rings import without_rings

AREA_PIXELS = 128**2
"""Of the query. Its small copy has half the sides."""

BY_CHANCE = 11.0, 2.5
"""The mean and standard deviation of the score in an unrelated image."""

SCALE_STEP = 1.06
SMALLEST_SHARE = 0.13
"""A scan tries marks from this share of an image's mean side upward."""

_BAND_PIXELS = 0.7, 2.0
_RULE_PIXELS = 31
_CONTRAST_PIXELS = 25
_STRONGEST = 2
_PROMISING = 7.5
"""A map is refined only if the small copy scores this much under it."""
_NARROW, _WIDE = (2, (0,), 1), (6, (-20, -10, 0, 10, 20), 8)
"""The steps of scale to either side and the angles that are tried, and how many of those are refined."""
_RIM = 0.7
_PEAKS = 3
_ANGLES = 120
_ITERATIONS = 8


def line_map(grey: np.ndarray, evenness: float = 3) -> np.ndarray:
    """Keep the thin lines, less the rules and chain lines, and even their contrast out.

    Strong lines are clipped, so that text counts for no more than the faint mark under it.
    """
    import cv2

    narrow, wide = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in _BAND_PIXELS)
    lines = narrow - wide
    for window in ((_RULE_PIXELS, 1), (1, _RULE_PIXELS)):
        lines -= cv2.blur(lines, window)
    energy = cv2.blur(lines * lines, (_CONTRAST_PIXELS,) * 2)
    return (lines / np.sqrt(energy + energy.mean() / evenness + 1e-3)).clip(-_STRONGEST, _STRONGEST)


def as_watermark(grey: np.ndarray) -> np.ndarray:
    """Draw a picture's lines as they would show in grainy paper that is held against the light."""
    grain = np.random.default_rng(0).normal(110, 20, grey.shape)
    return (grain + 8 * line_map(grey.astype(np.float32), evenness=1)).clip(0, 255).astype(np.uint8)


class _Peak(NamedTuple):
    """The `transform` takes the small copy's pixels to the image's. `sign` is -1 for light lines on dark."""

    score: float
    sign: float
    transform: np.ndarray


class Lines:
    """A query's lines. Its `grey` picture has AREA_PIXELS, and `kept` says which of those count."""

    def __init__(self, grey: np.ndarray, kept: np.ndarray) -> None:
        import cv2

        cv2.setNumThreads(0)  # Dask runs the cores
        size = max(grey.shape[1] // 2, 1), max(len(grey) // 2, 1)
        fine = [picture.astype(np.float32) for picture in (grey, kept)]
        small = [cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for picture in fine]
        maps = [line_map(picture, evenness=1) * mask for picture, mask in (fine, small)]
        self._fine, self._small = map(_unit, maps)
        self._agreement = _Agreement(self._fine)

    def near(self, image: np.ndarray, transform: np.ndarray, is_loose: bool = False) -> Fit:
        """Align and score, given a rough map from the unit square of the query to a grey image's pixels.

        A map that `is_loose` only lays one box on another, and is searched around more widely.
        """
        rough, starts = transform / _sides(self._small), self._wide if is_loose else self._narrow
        source, around = _Source(image, rough, self._small.shape), rough @ _shift(*-starts.corner)
        found = starts.peaks(line_map(source.seen(around, starts.shape)))
        peaks = [peak._replace(transform=around @ peak.transform) for peak in found]
        fits = []
        for peak in peaks:
            turned_peak = self._shifted(
                source,
                peak.transform @ affine(turned(self._best_angle(source, peak)), self._middle, self._middle),
            )
            fits.append(self._refined(image, max(peak, turned_peak, key=_score)))
        return max(fits, key=_score)

    def anywhere(self, image: np.ndarray) -> Fit:
        """Find the upright query at any size."""
        peaks = sorted(self._peaks(image), key=_score)[-_PEAKS:]
        return max((self._refined(image, peak) for peak in peaks), key=_score, default=Fit(0, np.eye(3)))

    def beyond_rings(self, image: np.ndarray, transform: np.ndarray) -> float:
        """Score an aligned stamp by all but its rings."""
        in_pixels, shape = transform / _sides(self._fine), self._fine.shape
        return self._ringless(line_map(_Source(image, in_pixels, shape).seen(in_pixels, shape)))

    @cached_property
    def _ringless(self) -> "_Agreement":
        return _Agreement(_unit(without_rings(self._fine)))

    @cached_property
    def _narrow(self) -> "_Starts":
        return _Starts(self._small, *_NARROW)

    @cached_property
    def _wide(self) -> "_Starts":
        return _Starts(self._small, *_WIDE)

    def _peaks(self, image: np.ndarray) -> Iterator[_Peak]:
        import cv2

        (rows, columns), scale = self._small.shape, math.sqrt(self._small.size / image.size) / SMALLEST_SHARE
        source, scale = image, min(scale, 1)
        while len(image) * scale >= rows and image.shape[1] * scale >= columns:
            size = round(image.shape[1] * scale), round(len(image) * scale)
            if source.shape[1] > 2 * size[0]:
                source = cv2.resize(source, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            level = cv2.resize(source, size, interpolation=cv2.INTER_AREA)
            yield self._peak(line_map(level), np.diag([*np.divide(image.shape[::-1], size), 1]))
            scale /= SCALE_STEP

    def _peak(self, lines: np.ndarray, transform: np.ndarray) -> _Peak:
        """`transform` starts from the pixels of some `lines`, in which the small copy is sought."""
        import cv2

        scores = cv2.matchTemplate(lines, self._small, cv2.TM_CCORR)
        y, x = divmod(int(np.abs(scores).argmax()), scores.shape[1])
        return _Peak(abs(float(scores[y, x])), np.sign(scores[y, x]), transform @ _shift(x, y))

    def _shifted(self, source: "_Source", transform: np.ndarray) -> _Peak:
        margin = _margin(self._small)
        around = transform @ _shift(-margin, -margin)
        return self._peak(line_map(source.seen(around, np.add(self._small.shape, 2 * margin))), around)

    @property
    def _middle(self) -> np.ndarray:
        return np.divide(self._small.shape[::-1], 2)

    def _best_angle(self, source: "_Source", peak: _Peak) -> float:
        """A round stamp is placed by its ring at any angle. In polar coordinates a turn is a shift."""
        theirs = self._rings(line_map(source.seen(peak.transform, self._small.shape)))
        products = (theirs * self._own_rings).sum(1)
        return 360 * np.argmax(peak.sign * np.fft.irfft(products)) / _ANGLES

    @cached_property
    def _own_rings(self) -> np.ndarray:
        """Outer rings weigh more, as they have more pixels."""
        rings = self._rings(self._small)
        return rings.conj() * np.arange(rings.shape[1])

    def _rings(self, lines: np.ndarray) -> np.ndarray:
        import cv2

        radius, flags = max(min(lines.shape) // 2, 1), cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        polar = cv2.warpPolar(lines, (radius, _ANGLES), tuple(self._middle - 0.5), radius, flags)
        return np.fft.rfft(polar, axis=0)

    def _refined(self, image: np.ndarray, peak: _Peak) -> Fit:
        """Refine the map on the small copy and, if that beats chance, on the query, while the score rises."""
        best = Fit(0, peak.transform * _sides(self._small))
        if peak.score < _PROMISING:
            return best
        source = _Source(image, best.transform / _sides(self._fine), self._fine.shape)

        def scored(transform: np.ndarray) -> Fit:
            lines = line_map(source.seen(transform / _sides(self._fine), self._fine.shape))
            return Fit(self._agreement(peak.sign * lines), transform)

        best = scored(best.transform)
        for template in (self._small, self._fine):
            in_pixels = best.transform / _sides(template)
            step = _correction(template, peak.sign * line_map(source.seen(in_pixels, template.shape)))
            best = max(best, scored(in_pixels @ step * _sides(template)), key=_score)
            if best.score < BY_CHANCE[0]:
                break
        return best


class _Starts:
    """A template at some sizes and angles. One Fourier transform of a picture serves them all.

    The picture has a `shape`, and the template is expected to start at its `corner`.
    """

    def __init__(self, template: np.ndarray, steps: int, angles: Sequence[float], tries: int) -> None:
        import cv2

        sides, self._margin, self._tries = np.array(template.shape[::-1]), _margin(template), tries
        extent = np.ceil(sides * SCALE_STEP**steps).astype(int)
        self.corner = (extent - sides) / 2 + self._margin
        self.shape = tuple(
            fft.next_fast_len(side + 2 * self._margin + 1, True) for side in extent[::-1].tolist()
        )
        self._maps, moved = [], []
        for scale, angle in product(SCALE_STEP ** np.arange(-steps, steps + 1.0), angles):
            self._maps.append(affine(scale * turned(angle), sides / 2, extent / 2))
            between = _shift(-0.5, -0.5) @ self._maps[-1] @ _shift(0.5, 0.5)
            moved.append(
                _unit(cv2.warpAffine(template, between[:2], extent.tolist(), flags=cv2.INTER_CUBIC)) / scale
            )
        self._spectra = fft.rfft2(np.array(moved, np.float32), self.shape).conj()

    def peaks(self, lines: np.ndarray) -> list[_Peak]:
        """The best few, each with its map from the template's pixels to those of some `lines`."""
        shifts = 2 * self._margin + 1
        scores = fft.irfft2(fft.rfft2(lines) * self._spectra, self.shape)[:, :shifts, :shifts]
        peaks = []
        for n in np.abs(scores).max((1, 2)).argsort(kind="stable")[-self._tries :]:
            y, x = divmod(int(np.abs(scores[n]).argmax()), shifts)
            peaks.append(
                _Peak(abs(float(scores[n, y, x])), np.sign(scores[n, y, x]), _shift(x, y) @ self._maps[n])
            )
        return peaks


class _Source:
    """An image, reduced so that it can be sampled under about some map without aliasing."""

    def __init__(self, image: np.ndarray, transform: np.ndarray, shape: tuple[int, ...]) -> None:
        import cv2

        step = math.sqrt(
            abs(np.linalg.det(transform)) / abs(transform[2] @ [shape[1] / 2, shape[0] / 2, 1]) ** 3
        )
        self._image, self._to_own = image, np.eye(3)
        while step > 2 and min(self._image.shape) > 16:
            self._image, step = cv2.pyrDown(self._image), step / 2
            self._to_own = _shift(0.25, 0.25) @ np.diag([0.5, 0.5, 1]) @ self._to_own

    def seen(self, transform: np.ndarray, shape: tuple[int, ...] | np.ndarray) -> np.ndarray:
        """What lies under a grid of pixels. A map counts from their corners, and OpenCV from the middles."""
        import cv2

        between = _shift(-0.5, -0.5) @ self._to_own @ transform @ _shift(0.5, 0.5)
        doubled = between @ _shift(-0.25, -0.25) @ np.diag([0.5, 0.5, 1])
        size, flags = (2 * int(shape[1]), 2 * int(shape[0])), cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        seen = cv2.warpPerspective(self._image, doubled, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return cv2.resize(seen, (int(shape[1]), int(shape[0])), interpolation=cv2.INTER_AREA)


class _Agreement:
    """The geometric mean of the middle's score and the rim's, since designs share rings and frames."""

    def __init__(self, template: np.ndarray) -> None:
        y, x = (np.linspace(-1, 1, side) for side in template.shape)
        is_rim = y[:, None] ** 2 + x**2 > _RIM**2
        self._parts = (template * [~is_rim, is_rim]).reshape(2, -1)
        self._shares = self._parts @ template.ravel()

    def __call__(self, lines: np.ndarray) -> float:
        scores = self._parts @ lines.ravel() / self._shares.clip(1e-9)
        return float(np.prod(scores.clip(1) ** self._shares))


def _margin(template: np.ndarray) -> int:
    """How many pixels a rough map may be off."""
    return round(math.sqrt(template.size) / 6)


def _unit(lines: np.ndarray) -> np.ndarray:
    return lines / max(float(np.linalg.norm(lines)), 1e-6)


def _correction(template: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The affine map that best correlates two pictures of one shape (Evangelidis and Psarakis, 2008)."""
    import cv2

    steps = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, _ITERATIONS, 2e-3
    try:
        warp = cv2.findTransformECC(template, lines, np.eye(2, 3, dtype="f4"), cv2.MOTION_AFFINE, steps)[1]
    except cv2.error:  # it gives up on pictures that are too unlike
        return np.eye(3)
    return _shift(0.5, 0.5) @ np.r_[warp, [[0, 0, 1]]] @ _shift(-0.5, -0.5)


def _sides(picture: np.ndarray) -> list[int]:
    """The factors on a map's columns that make it start from the unit square, and not from pixels."""
    return [*picture.shape[::-1], 1]


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _score(found: _Peak | Fit) -> float:
    return found.score
