"""Find the thing that several pictures share (co-localisation)."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.deep.whitening import Whitening, cosines_with

BLUR = 1 / 30
"""Of a picture's side."""


def shared_boxes(pictures: Sequence[np.ndarray], whiten: Whitening) -> list[tuple[slice, slice]]:
    """Return the rows and columns of each grid of patches that have the best partners in the others."""
    from scipy import ndimage
    from skimage.filters import threshold_otsu

    white, boxes = list(map(whiten, pictures)), []
    for n, patches in enumerate(pictures):
        partners = [cosines_with(other)(white[n]).max(1) for other in white[:n] + white[n + 1 :]]
        heat = sum(partners, np.zeros(len(white[n]))).reshape(patches.shape[:2])
        heat = ndimage.gaussian_filter(heat, BLUR * heat.size**0.5)
        regions, count = ndimage.label(heat >= threshold_otsu(heat.ravel()))
        best = np.argmax(ndimage.sum_labels(heat - heat.min(), regions, range(1, count + 1)))
        boxes.append(ndimage.find_objects(regions)[best])
    return boxes
