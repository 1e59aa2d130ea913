"""SIFT keypoints (Lowe, IJCV 2004) from OpenCV, compared as RootSIFT (Arandjelovic and Zisserman, 2012)."""

import numpy as np
from PIL import Image

from veduta.kernels.deep.patches import unit
from veduta.kernels.jit import kernel

LENGTH = 128
PIXELS_A_KEYPOINT = 150
MOST = 4000

_FAINTEST = 0.02  # half of Lowe's contrast threshold, for faded prints


def detect(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest keypoints' float32 (x, y), and their uint8 descriptors, in order of place."""
    import cv2

    cv2.setNumThreads(0)  # Dask runs the cores
    count = min(image.width * image.height // PIXELS_A_KEYPOINT + 1, MOST)
    sift = cv2.SIFT.create(count, contrastThreshold=_FAINTEST, enable_precise_upscale=True)
    found, values = sift.detectAndCompute(np.asarray(image.convert("L")), None)
    if not found:
        return np.empty((0, 2), np.float32), np.empty((0, LENGTH), np.uint8)
    order = sorted(range(len(found)), key=lambda n: (found[n].pt, found[n].angle, found[n].size))
    return np.array([found[n].pt for n in order], np.float32) + 0.5, values[order].astype(np.uint8)


def mirrored(descriptors: np.ndarray) -> np.ndarray:
    """Those of the mirror image, whose rows of cells and whose angles run the other way."""
    return descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, LENGTH)


def rooted(descriptors: np.ndarray) -> np.ndarray:
    return unit(np.sqrt(descriptors, dtype=np.float32))


@kernel
def rounded(descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `rooted` descriptors as int8, and the scales that give them a length of 1."""
    values, scales = np.empty(descriptors.shape, np.int8), np.empty(len(descriptors), np.float32)
    for n in range(len(values)):
        square = np.float32(0)
        for c in range(descriptors.shape[1]):
            value = np.rint(np.float32(4) * np.sqrt(np.float32(descriptors[n, c])))
            values[n, c], square = np.int32(value), square + value * value
        scales[n] = 1 / np.sqrt(np.maximum(square, 1))
    return values, scales
