"""Download a painting in the first of its forms that arrives as the library has stated it.

The forms are a size that its service makes to order, the sizes that it lists, its tiles, and the image that
the manifest names.
"""

import io
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from PIL import ExifTags, Image

from veduta.boxes import Box
from veduta.errors import ImageError
from veduta.images import formats
from veduta.sources.iiif.fetching import fetch
from veduta.sources.iiif.hosts import Refused, Unavailable
from veduta.sources.iiif.paintings import Painting, cut, decoded, encoded, same_shape
from veduta.sources.iiif.services import Service, Size, Tiling

IMAGE_BYTES = 200_000_000
LEAST_SHARE_OF_PIXELS = 0.64
"""A reply with less than this share of the pixels that were asked for is too small."""
THUMBNAIL_PIXELS = 160 * 160
"""A form with no more than this never stands in for a larger picture."""
MOST_OUTAGES = 2
"""After this many of its forms have failed for a passing reason, a service is not asked for more."""


class TooSmall(ImageError):
    """A reply has the right shape, but too few pixels."""


class _Form(NamedTuple):
    """A way to get the painting's region, which should then have this many `pixels`."""

    pixels: float
    get: Callable[[], bytes]
    from_service: bool = True


@dataclass(frozen=True)
class Download:
    """The shown part of a `painting`, with about `area` pixels.

    A `layer` lies over another painting, so its transparency counts. With `any_size`, a reply that is smaller
    than stated is taken if there is no better.
    """

    painting: Painting
    area: float
    trusted: bool
    layer: bool = False
    any_size: bool = False

    def content(self) -> bytes:
        """A smaller form stands in only for one that is refused, since no later run would replace it."""
        if self.any_size:
            with suppress(TooSmall):
                return replace(self, any_size=False).content()
        forms, errors = self._forms()
        for form in forms:
            outages = sum(isinstance(error, Unavailable) for error in errors)
            if form.from_service and outages >= MOST_OUTAGES:
                continue
            is_smaller = form.pixels < LEAST_SHARE_OF_PIXELS * min(self.area, forms[0].pixels)
            if is_smaller and not isinstance(errors[0], Refused):
                continue
            try:
                return form.get()
            except ImageError as error:
                errors.append(error)
        raise errors[0]

    def _forms(self) -> tuple[list[_Form], list[ImageError]]:
        """Return the forms, best first, and the reason if the service has none."""
        painting = self.painting
        if not painting.service:
            return [self._named_image(painting.stated_size)], []
        stated = painting.stated_size or painting.box[2:]
        try:
            service = Service.read(painting.service, self.trusted)
        except ImageError as error:
            return self._forms_without_info(stated), [error]
        served = self._served_forms(service)
        named = [self._named_image(painting.stated_size or service.size)] if painting.url else []
        forms = [*named, *served] if self.layer and painting.may_be_transparent else [*served, *named]
        if math.prod(stated) > 4 * THUMBNAIL_PIXELS and painting.is_whole:
            forms = [form for form in forms if form.pixels > min(THUMBNAIL_PIXELS, self.area / 2)]
        offered = served[0].pixels if service.scales else max(form.pixels for form in served)
        enough = LEAST_SHARE_OF_PIXELS * min(self.area, offered)
        forms.sort(key=lambda form: -min(form.pixels, enough))
        if any(form.from_service for form in forms):
            return forms, []
        return forms, [ImageError("its image service offers only a thumbnail")]

    def _forms_without_info(self, stated: Size) -> list[_Form]:
        """A service whose info.json fails may yet give a whole image at the width that is asked for."""
        forms = [self._named_image(stated)] if self.painting.url else []
        if self.painting.is_whole:
            guess = Service(self.painting.service, {"width": stated[0], "height": stated[1]})
            forms.append(self._made_to_order(guess, Box(0, 0, *stated)))
        return forms

    def _served_forms(self, service: Service) -> list[_Form]:
        """Cheapest first, but for a size that is made to order."""
        region, whole = self.painting.region_in(service.size), Box(0, 0, *service.size)
        share = math.prod(region[2:]) / math.prod(service.size)
        sizes = {service.spelled(*size): size for size in service.sizes}
        sizes[service.largest] = _scaled(service.size, service.widest(*service.size))
        costs_and_forms: list[tuple[float, _Form]] = []
        for spelling, size in sizes.items():
            url = service.url(whole, spelling, self._extension(service))
            form = _Form(math.prod(size) * share, partial(self._whole_image, url, size, service.size))
            costs_and_forms.append((math.prod(size), form))
        if tiling := service.tiling(region, self.area):
            pixels = math.prod(region[2:]) / tiling.factor**2
            costs_and_forms.append((pixels, _Form(pixels, partial(self._stitched, service, region, tiling))))
        costs_and_forms.sort(key=lambda pair: (pair[1].pixels < self.area, pair[0]))
        forms = [form for _, form in costs_and_forms]
        return [self._made_to_order(service, region), *forms] if service.scales else forms

    def _made_to_order(self, service: Service, region: Box) -> _Form:
        widest = service.widest(region.width, region.height)
        width = max(round(math.sqrt(self.area * region.width / region.height)), 1)
        size = _scaled(region[2:], min(width, widest))
        url = service.url(
            region, f"{width}," if width < widest else service.largest, self._extension(service)
        )

        def get() -> bytes:
            content = self._checked(url, size, math.prod(size))
            return (
                content if self.painting.rotation == "0" else encoded(self.painting.turned(decoded(content)))
            )

        return _Form(math.prod(size), get)

    def _named_image(self, size: Size | None) -> _Form:
        painting = self.painting
        if painting.is_whole or painting.has_selector:
            get = partial(self._whole_image, painting.url, size, size)
        else:  # the address cuts and turns it, and manifests differ in which size they state then
            get, size = partial(self._checked, painting.url, None, 0), None
        return _Form(math.prod(painting.region_in(size)[2:]) if size else self.area, get, from_service=False)

    def _whole_image(self, url: str, size: Size | None, full_size: Size | None) -> bytes:
        """Get the image at some `size`, and cut it. The region is in the pixels of its `full_size`."""
        painting = self.painting
        share = math.prod(painting.region_in(full_size)[2:]) / math.prod(full_size) if full_size else 1
        content = self._checked(url, size, self.area / share)
        if painting.is_whole:
            return content
        image = decoded(content)
        full_size = full_size or image.size
        return encoded(painting.turned(cut(image, painting.region_in(full_size), full_size)))

    def _stitched(self, service: Service, region: Box, tiling: Tiling) -> bytes:
        factor = tiling.factor
        left, top = region.x // factor, region.y // factor
        whole = Image.new("RGBA" if self.layer else "RGB", _reduced(region, factor), "white")
        for tile in service.tiles(tiling, region):
            size = _reduced(tile, factor)
            url = service.url(tile, service.spelled(*size), self._extension(service))
            image = decoded(self._checked(url, size, math.prod(size)))
            whole.paste(image.resize(size), (tile.x // factor - left, tile.y // factor - top))
        return encoded(self.painting.turned(whole))

    def _extension(self, service: Service) -> str:
        return "png" if self.layer and service.has_png else "jpg"

    def _checked(self, url: str, stated: Size | None, needed_pixels: float) -> bytes:
        """Get an image that has the `stated` shape, and the stated pixels or at least those needed."""
        content = fetch(url, self.trusted, IMAGE_BYTES, "image/*").content
        if formats.kind_by_content(content[: formats.HEAD_BYTES], "") in (None, "PDF"):
            raise Refused("the server answers with something other than an image, perhaps a page to log in")
        if stated is None or (size := _size_of(content, stated)) is None:
            return content
        sent = f"the server sends {size[0]} x {size[1]} pixels"
        if not same_shape(size, stated):
            raise ImageError(
                f"{sent}, which is not the shape of the {stated[0]} x {stated[1]} that it states"
            )
        least = LEAST_SHARE_OF_PIXELS * min(math.prod(stated), needed_pixels)
        if (size[0] + 1) * (size[1] + 1) < least and not self.any_size:
            raise TooSmall(f"{sent}, which is smaller than the {stated[0]} x {stated[1]} that it states")
        return content


def _size_of(content: bytes, stated: Size) -> Size | None:
    """A size may be stated before or after an EXIF turn. What Pillow cannot open is left to the reader."""
    try:
        image = Image.open(io.BytesIO(content))
        if not same_shape(image.size, stated) and image.getexif().get(ExifTags.Base.Orientation) in range(
            5, 9
        ):
            return image.height, image.width
        return image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _scaled(size: Size, width: int) -> Size:
    return width, max(round(size[1] * width / size[0]), 1)


def _reduced(box: Box, factor: int) -> Size:
    return math.ceil(box.width / factor), math.ceil(box.height / factor)
