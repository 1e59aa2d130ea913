"""A backbone whose patch is its own 4 x 4 pixels of edges, and whose vector is all the edges at that size."""

from scipy.ndimage import gaussian_gradient_magnitude

from veduta.backbones import Backbone
from veduta.kernels.deep.patches import pool, quantise


class Tiny(Backbone):
    default_model, revision, patch = "pixels", "1", 4
    vector_prior = 0.1

    def run(self, pictures):
        return [self._describe(gaussian_gradient_magnitude(picture.mean(2), 1.5)) for picture in pictures]

    def _describe(self, edges):
        edges = edges[..., None] - edges.mean()
        patches = edges.reshape(len(edges) // 4, 4, -1, 4).swapaxes(1, 2).reshape(len(edges) // 4, -1, 16)
        return quantise(pool(edges, (4, 4)).ravel()), quantise(patches)


BACKBONE = Tiny
