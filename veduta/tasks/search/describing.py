"""Run a network or SIFT on a query. That happens on the workers, while the driver trains."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from veduta import backbones
from veduta.kernels.deep.detector import Style
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.poses import project
from veduta.storage.manifest import Network


def describe_query(network: Network, pictures: Sequence[tuple[Image.Image, int]]) -> list[Style]:
    """Each picture comes with its number of patches."""
    net = backbones.load(network)
    return net.run([net.pixels(picture, net.grid(picture.size, patches)) for picture, patches in pictures])


def detect_keypoints(renderings: Sequence[tuple[Image.Image, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the places and descriptors of them all. Each comes with the way back to the query's pixels."""
    found = [keypoints.detect(image) for image, _ in renderings]
    places = [project(back, points) for (_, back), (points, _) in zip(renderings, found, strict=True)]
    return np.concatenate(places), np.concatenate([descriptors for _, descriptors in found])


def read_words(network: Network, text: str) -> tuple[np.ndarray, float]:
    """Return a text's vector, and the cosine from which an image fits it."""
    net = backbones.load(network)
    return net.read(text), net.fitting_cosine()
