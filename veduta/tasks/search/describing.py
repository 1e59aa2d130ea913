"""Run a network on a query. That happens on the workers, which share its poses among them."""

import numpy as np
from PIL import Image

from veduta import backbones
from veduta.kernels.deep.detector import Style
from veduta.storage.manifest import Network


def describe_query(network: Network, picture: Image.Image, patches: int) -> Style:
    net = backbones.load(network)
    return net.run([net.pixels(picture, net.grid(picture.size, patches))])[0]


def read_words(network: Network, text: str) -> tuple[np.ndarray, float]:
    """Return a text's vector, and the cosine from which an image fits it."""
    net = backbones.load(network)
    return net.read(text), net.fitting_cosine()
