"""Make a large collection out of a smaller folder of photos. It serves to measure speed, not quality."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageOps

from veduta.images.reader import read_picture
from veduta.sources.folder import list_images


def make_collection(sources: list[Path], folder: Path, count: int, long: int = 500) -> list[Path]:
    """Write `count` seeded 4:3 crops, every second round of them mirrored, and return them photo by photo.

    Files that exist are kept.
    """
    photos = [file.path for source in sources for file in list_images(source).files]
    size = (long, long * 3 // 4)
    random.Random(0).shuffle(photos)

    def crops_of(photo: int) -> dict[int, Path]:
        return {n: folder / f"{n // 1000:02}" / f"{n:05}.jpg" for n in range(photo, count, len(photos))}

    def write(first: int) -> None:
        if not (paths := {n: path for n, path in crops_of(first).items() if not path.exists()}):
            return
        image = read_picture(photos[first], area=4 * size[0] * size[1]).image
        for n, path in paths.items():
            rng = random.Random(n)
            width = min(image.width, image.height * 4 / 3) * rng.uniform(0.65, 1)
            x, y = rng.uniform(0, image.width - width), rng.uniform(0, image.height - width * 3 / 4)
            crop = image.resize(size, Image.Resampling.BICUBIC, (x, y, x + width, y + width * 3 / 4))
            path.parent.mkdir(parents=True, exist_ok=True)
            (ImageOps.mirror(crop) if n // len(photos) % 2 else crop).save(path, quality=88)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(len(photos))))
    return [path for photo in range(len(photos)) for path in crops_of(photo).values()]
