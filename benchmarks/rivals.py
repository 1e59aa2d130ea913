"""What people use for this job today. Each is built on a collection, and then ranks it for a query.

They need faiss-cpu and opencv-python-headless. Whole-image class tokens and patches come from the store.
Each sees the query at the resolution of its images, and expands it with its best matches, as Veduta does.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from veduta import Box, Match, Query, backbones
from veduta.images.reader import read_picture
from veduta.kernels.deep.patches import GLANCE, fit_grid, pool, unit
from veduta.kernels.features.pyramid import finest_area
from veduta.kernels.geometry.poses import corners_of, project, render, tilted, turned
from veduta.storage.manifest import read_manifest
from veduta.storage.shards import Shard

TOP = 20
AREA = 640 * 480


def crop_of(query: Query) -> Image.Image:
    """The query's box, with all the pixels that its file has."""
    image = read_picture(query.image).image
    x, y, width, height = query.box or (0, 0, *image.size)
    return image.crop((x, y, x + width, y + height))


class Rival:
    def __init__(self, store: Path, folder: Path) -> None:
        self.manifest, self.store, self.folder = read_manifest(str(store)), store, folder
        shards = [(Shard(str(store), listed.id), listed) for listed in self.manifest.shards]
        self.places = [
            (s, row) for s, listed in shards for row in range(listed.images) if row not in listed.removed
        ]
        self.names = [shard.names[row] for shard, row in self.places]
        self.sizes = [tuple(shard.frames[row][1:]) for shard, row in self.places]

    def picture(self, n: int) -> Image.Image:
        area = max(AREA, finest_area(self.manifest.settings.resolution))
        return read_picture(self.folder / self.names[n], area=area).image

    def match(self, n: int, score: float, shares: tuple = (0, 0, 1, 1)) -> Match:
        """`shares` is a box as parts of the image's sides."""
        x, y, width, height = np.rint(np.multiply(shares, self.sizes[n] * 2)).astype(int).tolist()
        return Match(self.names[n], Box(x, y, max(width, 1), max(height, 1)), float(score), self.sizes[n])


def _described(network: backbones.Backbone, query: Query, patches: int) -> tuple[np.ndarray, np.ndarray]:
    crop = crop_of(query)
    return network.run([network.pixels(crop, network.grid(crop.size, patches))])[0]


class ImageVectors(Rival):
    """One network's vector an image, in an exact FAISS index. `view` 0 is at about 224 px, and 1 at 448.

    The query is expanded by its `expand` nearest vectors, each weighed by the cube of its cosine (alpha-QE,
    Radenovic, Tolias and Chum, PAMI 2019). As in Veduta, the best image keeps its place.
    """

    def __init__(
        self, store: Path, folder: Path, view: int = 0, expand: int = 20, feature: str = "dino"
    ) -> None:
        import faiss

        super().__init__(store, folder)
        self.feature, self.view, self.expand = feature, view, expand
        stored = next((n for n in self.manifest.settings.networks if n.feature == feature), None)
        self.network, self.each = backbones.load(stored or backbones.choose(feature)), 1
        self.values = unit((self.vectors() if stored else self.computed()).astype(np.float32))
        self.index = faiss.IndexFlatIP(self.values.shape[1])
        self.index.add(self.values)

    def vectors(self) -> np.ndarray:
        """At 448 px a large image has several tiles. Others repeat theirs, so that all have as many."""
        images = [shard.embedding(self.feature, row).vectors for shard, row in self.places]
        images = [vectors[1:] if self.view else vectors[:1] for vectors in images]
        self.each = max(map(len, images))
        return np.concatenate([np.resize(described, (self.each, described.shape[1])) for described in images])

    def computed(self) -> np.ndarray:
        """For a store without the network. They take long, so they are kept beside it."""

        def vector(n: int) -> np.ndarray:
            image, net = self.picture(n), self.network
            return net.run([net.pixels(image, net.grid(image.size, (GLANCE, 4 * GLANCE)[self.view]))])[0][0]

        if not (kept := self.store.with_suffix(f".{self.feature}-{self.view}.npy")).exists():
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                np.save(kept, list(threads.map(vector, range(len(self.names)))))
        return np.load(kept)

    def nearest(self, token: np.ndarray, top: int = TOP) -> dict[int, float]:
        """The best images, best first, with their cosines."""
        vector, count = unit(token[None].astype(np.float32)), min(top * self.each, self.index.ntotal)
        (cosines,), (first,) = self.index.search(vector, count)
        vector = unit(vector + cosines[: self.expand].clip(0) ** 3 @ self.values[first[: self.expand]])
        (cosines,), (found,) = self.index.search(vector, count)
        best = {first[0] // self.each: cosines[0]}
        for n, cosine in zip(found // self.each, cosines, strict=True):
            best.setdefault(n, cosine)
        return dict(list(best.items())[:top])

    def search(self, query: Query) -> list[Match]:
        patches = (GLANCE, 4 * GLANCE)[self.view]
        token = self.network.read(query.text) if query.text else _described(self.network, query, patches)[0]
        return [self.match(n, score) for n, score in self.nearest(token).items()]


class CropVectors(ImageVectors):
    """Class tokens of the image and of 13 crops. The query's patches then slide over the best 20 images."""

    CROPS = tuple(
        (x, y, x + side, y + side)
        for side, count in ((2 / 3, 2), (1 / 2, 3))
        for x, y in product(np.linspace(0, 1 - side, count), repeat=2)
    )

    def vectors(self) -> np.ndarray:
        """They take long, so they are kept beside the store."""
        if not (kept := self.store.with_suffix(".crops.npy")).exists():
            np.save(kept, [self.tokens(self.picture(n)) for n in range(len(self.names))])
        vectors = np.concatenate([super().vectors()[:, None], np.load(kept)], 1)
        self.each = vectors.shape[1]
        return np.concatenate(vectors)

    def tokens(self, image: Image.Image) -> list[np.ndarray]:
        grid = fit_grid(image.size, 108)
        crops = [self.network.pixels(image, grid, tuple(np.multiply(c, image.size * 2))) for c in self.CROPS]
        return [token for token, _ in self.network.run(crops)]

    def search(self, query: Query) -> list[Match]:
        token, patches = _described(self.network, query, 256)
        slid = [self.slide(n, patches, score) for n, score in self.nearest(token).items()]
        return sorted(slid, key=lambda match: -match.score)

    def slide(self, n: int, query: np.ndarray, score: float) -> Match:
        """Add to a score the best mean cosine of the query's patches with the image's, over nine sizes."""
        shard, row = self.places[n]
        image = unit(shard.patches("dino", row).astype(np.float32))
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
    """RootSIFT keypoints, Lowe's ratio test, and the inliers of a similarity by RANSAC, in every image.

    The best 100 are tried again with tilted views of the query (ASIFT), an affine map, and the keypoints that
    verified matches lend to the query (Chum et al., ICCV 2007). An image has 1,000 keypoints for each AREA.
    """

    VERIFIED, LENDERS, AGAIN = 10, 3, 100
    POSES = turned(0), *(tilted(degrees, 2.5) for degrees in range(0, 180, 45))

    def __init__(self, store: Path, folder: Path) -> None:
        import cv2

        super().__init__(store, folder)
        cv2.setNumThreads(1)
        self.cv2, self.image = cv2, cache(lambda n: self.describe(self.picture(n)))

    def describe(self, image: Image.Image) -> tuple[np.ndarray, np.ndarray, tuple]:
        sift = self.cv2.SIFT_create(max(1000 * image.width * image.height // AREA, 1000))
        keypoints, values = sift.detectAndCompute(np.asarray(image.convert("L")), None)
        values = np.zeros((0, 128), np.float32) if values is None else values
        return np.float32([point.pt for point in keypoints]).reshape(-1, 2), unit(np.sqrt(values)), image.size

    def views(self, query: Query) -> tuple[list[tuple[np.ndarray, np.ndarray]], tuple]:
        """Return each pose's points, in pixels of the query's box, and descriptors; and that box's size."""
        crop, views = crop_of(query), []
        for linear in self.POSES:
            area = min(AREA, 4 * crop.width * crop.height) * np.linalg.det(linear)
            image, back = render(crop, crop.size, (0, 0, *crop.size), linear, area)
            points, values, _ = self.describe(image)
            views.append((project(back, points).astype(np.float32), values))
        return views, crop.size

    def verify(self, points: np.ndarray, values: np.ndarray, n: int, affine: bool = True) -> tuple:
        """Return the number of inliers, and the transform from the query to an image."""
        (others, their_values, _), best = self.image(n), (0, None)
        if len(others) < 2:
            return best
        cosines = values @ their_values.T
        each, nearest = np.arange(len(values)), cosines.argmax(1)
        first, cosines[each, nearest] = cosines[each, nearest], -1
        clear = np.flatnonzero(1 - first < 0.85**2 * (1 - cosines.max(1)))
        for places in (others[nearest], points):
            clear = clear[np.unique(places[clear].round() @ [1, 1 << 16], return_index=True)[1]]
        fits = self.cv2.estimateAffinePartial2D, self.cv2.estimateAffine2D
        for spare, fit in enumerate(fits[: (len(clear) >= 3) * (1 + affine)]):
            matrix, inliers = fit(points[clear], others[nearest[clear]], ransacReprojThreshold=6)
            sound = matrix is not None and np.linalg.det(matrix[:, :2]) > 1e-4
            if sound and np.linalg.cond(matrix[:, :2]) < 7 and inliers.sum() - spare > best[0]:
                best = int(inliers.sum()) - spare, matrix
        return best

    def verified(self, views: list, size: tuple, images: list[int]) -> dict[int, Match]:
        """Return a match in each image where a map fits, best first."""
        points, values = map(np.concatenate, zip(*views, strict=True))
        fits = {n: self.verify(points, values, n) for n in images}
        best = sorted(fits, key=lambda n: -fits[n][0])
        if lenders := [n for n in best[: self.LENDERS] if fits[n][0] >= self.VERIFIED]:
            for n in lenders:
                (others, their_values, _), matrix = self.image(n), fits[n][1]
                back = ((others - matrix[:, 2]) @ np.linalg.pinv(matrix[:, :2]).T).astype(np.float32)
                inside = ((back >= 0) & (back <= size)).all(1)
                points, values = np.vstack([points, back[inside]]), np.vstack([values, their_values[inside]])
            fits |= {n: self.verify(points, values, n) for n in best if n not in lenders}
            best = lenders + sorted(set(best) - set(lenders), key=lambda n: (-fits[n][0], n))
        corners, found = np.c_[corners_of((0, 0, *size)), np.ones(4)], {}
        for n in (n for n in best if fits[n][0]):
            placed = (corners @ fits[n][1].T / self.image(n)[2]).clip(0, 1)
            found[n] = self.match(n, fits[n][0], (*placed.min(0), *np.ptp(placed, 0)))
        return found

    def search(self, query: Query) -> list[Match]:
        views, size = self.views(query)
        best = sorted(range(len(self.names)), key=lambda n: -self.verify(*views[0], n, affine=False)[0])
        return list(self.verified(views, size, best[: self.AGAIN]).values())[:TOP]


class TurnedVectors(ImageVectors):
    """The 448 px vectors for the query at eight angles, and then `RootSift` on the best 100 images.

    Verified matches come first. The rest keep the order of their vectors, with the whole image as their box.
    """

    def __init__(self, store: Path, folder: Path) -> None:
        super().__init__(store, folder, view=1)
        self.local = RootSift(store, folder)

    def search(self, query: Query) -> list[Match]:
        picture, cosines = read_picture(query.image), {}
        for degrees in range(0, 360, 45):
            box = query.box or (0, 0, *picture.size)
            image, _ = render(picture.image, picture.size, box, turned(degrees), 448**2)
            token, _ = self.network.run([self.network.pixels(image, fit_grid(image.size, 4 * GLANCE))])[0]
            for n, cosine in self.nearest(token, RootSift.AGAIN).items():
                cosines[n] = max(cosine, cosines.get(n, -1))
        best = sorted(cosines, key=lambda n: -cosines[n])[: RootSift.AGAIN]
        fits = self.local.verified(*self.local.views(query), best)
        sure = {n: match for n, match in fits.items() if match.score >= RootSift.VERIFIED}
        return [*sure.values(), *(self.match(n, cosines[n]) for n in best if n not in sure)][:TOP]
