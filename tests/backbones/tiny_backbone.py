"""A backbone whose patch is its own 4 x 4 grey pixels, and whose vector is the whole picture at that size."""

from veduta.backbones import Backbone
from veduta.kernels.deep.patches import pool, quantise
from veduta.kernels.learn.fusion import Scale


class Tiny(Backbone):
    default_model, revision, patch = "pixels", "1", 4
    patch_scale, vector_scale = Scale(3, 1, prior=0.5), Scale(0, 0.3, prior=0.1)

    def run(self, pictures):
        return [self._describe(picture.mean(2, keepdims=True) - 128) for picture in pictures]

    def _describe(self, grey):
        patches = grey.reshape(len(grey) // 4, 4, -1, 4).swapaxes(1, 2).reshape(len(grey) // 4, -1, 16)
        return quantise(pool(grey, (4, 4)).ravel()), quantise(patches)


BACKBONE = Tiny
