"""Cut a box from an image's thumbnail."""

import io

import numpy as np
from PIL import Image

from veduta.boxes import Box


def opened(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content))


def cropped(image: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
    """`box` is in the pixels of a picture of some `size`, and `image` may be a reduced copy of that."""
    scale = np.divide(image.size, size)
    ends = np.minimum(np.ceil(np.add(box[:2], box[2:]) * scale), image.size)
    return image.crop((*np.floor(box[:2] * scale).tolist(), *ends.tolist()))
