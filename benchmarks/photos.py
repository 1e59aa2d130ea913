"""Make a large collection out of a smaller folder of photos. It serves to measure speed, not quality."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from veduta.images.reader import read_picture
from veduta.sources.folder import list_images

SIZE = 500, 375


def make_collection(sources: list[Path], folder: Path, count: int) -> None:
    """Write `count` seeded 4:3 crops, every second round of them mirrored. Files that exist are kept."""
    photos = [file.path for source in sources for file in list_images(source).files]
    random.Random(0).shuffle(photos)

    def write(n: int) -> None:
        path = folder / f"{n // 1000:02}" / f"{n:05}.jpg"
        if path.exists():
            return
        rng, image = random.Random(n), read_picture(photos[n % len(photos)], area=4 * SIZE[0] * SIZE[1]).image
        width = min(image.width, image.height * 4 / 3) * rng.uniform(0.65, 1)
        x, y = rng.uniform(0, image.width - width), rng.uniform(0, image.height - width * 3 / 4)
        crop = image.resize(SIZE, Image.Resampling.BICUBIC, (x, y, x + width, y + width * 3 / 4))
        path.parent.mkdir(parents=True, exist_ok=True)
        (crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if n // len(photos) % 2 else crop).save(
            path, quality=88
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(count)))
