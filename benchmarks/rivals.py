"""What people use for this job today. Each is built on a collection, and then ranks it for a query's crop.

They need faiss-cpu and opencv-python-headless. Whole-image class tokens and patches come from the store.
"""

from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from veduta import Box, Match
from veduta.backbones import dino
from veduta.images.reader import read_picture
from veduta.kernels.deep.patches import fit_grid, pool, unit
from veduta.storage.manifest import DINO, read_manifest
from veduta.storage.shards import Shard

TOP = 20


class Rival:
    def __init__(self, store: Path, folder: Path) -> None:
        self.manifest, self.folder = read_manifest(str(store)), folder
        shards = [(Shard(str(store), listed.id), listed) for listed in self.manifest.shards]
        self.places = [(s, row) for s, own in shards for row in range(own.images) if row not in own.removed]
        self.names = [shard.names[row] for shard, row in self.places]
        self.sizes = [tuple(shard.frames[row][1:]) for shard, row in self.places]

    def picture(self, n: int) -> Image.Image:
        return read_picture(self.folder / self.names[n], area=640 * 480).image

    def match(self, n: int, score: float, shares: tuple = (0, 0, 1, 1)) -> Match:
        """`shares` is a box as parts of the image's sides."""
        x, y, width, height = np.rint(np.multiply(shares, self.sizes[n] * 2)).astype(int).tolist()
        return Match(self.names[n], Box(x, y, max(width, 1), max(height, 1)), float(score), self.sizes[n])


class ImageVectors(Rival):
    """One DINOv2 class token an image, in an exact FAISS index. `view` 0 is at about 224 px, and 1 at 448."""

    def __init__(self, store: Path, folder: Path, view: int = 0) -> None:
        import faiss

        super().__init__(store, folder)
        self.network, self.view = dino.load(self.manifest.settings.versions[DINO]), view
        vectors = np.concatenate([self.vectors(n) for n in range(len(self.names))]).astype(np.float32)
        self.index = faiss.IndexFlatIP(vectors.shape[1])
        self.index.add(unit(vectors))

    def vectors(self, n: int) -> np.ndarray:
        shard, row = self.places[n]
        return shard.embedding(row).vectors[[self.view]]

    def nearest(self, crop: Image.Image, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ((token, patches),) = self.network.run([self.network.pixels(crop, fit_grid(crop.size, 256))])
        scores, found = self.index.search(unit(token[None].astype(np.float32)), min(count, self.index.ntotal))
        return scores[0], found[0], patches

    def search(self, crop: Image.Image) -> list[Match]:
        scores, found, _ = self.nearest(crop, TOP)
        return [self.match(n, score) for n, score in zip(found, scores, strict=True)]


class CropVectors(ImageVectors):
    """Class tokens of the image and of 13 crops. The query's patches then slide over the best 20 images."""

    CROPS = tuple(
        (x, y, x + side, y + side)
        for side, count in ((2 / 3, 2), (1 / 2, 3))
        for x, y in product(np.linspace(0, 1 - side, count), repeat=2)
    )

    def vectors(self, n: int) -> np.ndarray:
        image = self.picture(n)
        grid = fit_grid(image.size, 108)
        crops = [self.network.pixels(image, grid, tuple(np.multiply(c, image.size * 2))) for c in self.CROPS]
        return np.vstack([super().vectors(n), *(token for token, _ in self.network.run(crops))])

    def search(self, crop: Image.Image) -> list[Match]:
        each = len(self.CROPS) + 1
        scores, found, patches = self.nearest(crop, TOP * each)
        best = dict(zip(found[::-1] // each, scores[::-1], strict=True))
        slid = [self.slide(n, patches, best[n]) for n in sorted(best, key=best.get)[-TOP:]]
        return sorted(slid, key=lambda match: -match.score)

    def slide(self, n: int, query: np.ndarray, score: float) -> Match:
        """Add to a score the best mean cosine of the query's patches with the image's, over nine sizes."""
        shard, row = self.places[n]
        image = unit(shard.patches(row).astype(np.float32))
        (rows, columns, _), best = image.shape, (-np.inf, ())
        for scale in min(rows / len(query), columns / query.shape[1]) * 2 ** -np.linspace(0, 2, 9):
            down, across = (max(round(side * scale), 1) for side in query.shape[:2])
            template = unit(pool(query, (down, across))).reshape(down * across, -1)
            cosines = (template @ image.reshape(rows * columns, -1).T).reshape(down, across, rows, columns)
            windows = np.lib.stride_tricks.sliding_window_view(cosines, (down, across), (2, 3))
            means = np.einsum("ijyxij->yx", windows) / (down * across)
            y, x = np.unravel_index(means.argmax(), means.shape)
            best = max(best, (means.max(), (x / columns, y / rows, across / columns, down / rows)))
        return self.match(n, score + best[0], best[1])


class RootSift(Rival):
    """1,000 RootSIFT keypoints an image, Lowe's ratio test, and the inliers of a similarity by RANSAC."""

    def __init__(self, store: Path, folder: Path) -> None:
        import cv2

        super().__init__(store, folder)
        cv2.setNumThreads(1)
        self.sift, self.fit = cv2.SIFT_create(1000), cv2.estimateAffinePartial2D
        self.images = [self.describe(self.picture(n)) for n in range(len(self.names))]

    def describe(self, image: Image.Image) -> tuple[np.ndarray, np.ndarray, tuple]:
        keypoints, values = self.sift.detectAndCompute(np.asarray(image.convert("L")), None)
        values = np.zeros((0, 128), np.float32) if values is None else values
        return np.array([point.pt for point in keypoints], np.float32), unit(np.sqrt(values)), image.size

    def search(self, crop: Image.Image) -> list[Match]:
        (points, values, (width, height)), found = self.describe(crop), []
        corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]])
        for n, (others, their_values, size) in enumerate(self.images):
            if len(others) < 2:
                continue
            cosines = values @ their_values.T
            nearest, first = cosines.argmax(1), cosines.max(1)
            cosines[np.arange(len(values)), nearest] = -1
            clear = np.flatnonzero(1 - first < 0.85**2 * (1 - cosines.max(1)))
            clear = clear[np.unique(nearest[clear], return_index=True)[1]]
            if len(clear) >= 3:
                matrix, inliers = self.fit(points[clear], others[nearest[clear]], ransacReprojThreshold=6)
                if matrix is not None:
                    placed = (corners @ matrix.T / size).clip(0, 1)
                    found.append(self.match(n, inliers.sum(), (*placed.min(0), *np.ptp(placed, 0))))
        return sorted(found, key=lambda match: -match.score)[:TOP]
