"""When and where a picture was taken, as its file says."""

import math
import re
from contextlib import suppress
from datetime import datetime
from typing import IO, Any, NamedTuple

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from veduta.images.decoders import damage_ignored, header


class Origin(NamedTuple):
    """`date` is ISO 8601 in local time, or empty. Degrees count north and east, and are NaN if unknown."""

    date: str = ""
    latitude: float = math.nan
    longitude: float = math.nan


def read_origin(file: IO[bytes], kind: str) -> Origin:
    """Damaged metadata count as none."""
    date, position = "", (math.nan, math.nan)
    with damage_ignored():
        tags = Image.Image.getexif(header(file, kind))
        with damage_ignored():
            date = _date(dict(tags) | tags.get_ifd(IFD.Exif))
        position = _position(tags.get_ifd(IFD.GPSInfo))
    return Origin(date, *position)


def _date(tags: dict[int, Any]) -> str:
    for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime):
        with suppress(ValueError):
            year, month, day, hour, minute, second = map(int, re.findall(r"\d+", str(tags.get(tag)))[:6])
            return datetime(year, month, day, hour, minute, second).isoformat()
    return ""


def _position(tags: dict[int, Any]) -> tuple[float, float]:
    latitude, longitude = (
        sum(float(part) / 60**n for n, part in enumerate(tags[value]))
        * (-1 if tags.get(side) == negative else 1)
        for value, side, negative in (
            (GPS.GPSLatitude, GPS.GPSLatitudeRef, "S"),
            (GPS.GPSLongitude, GPS.GPSLongitudeRef, "W"),
        )
    )
    known = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)  # zeros mean no fix
    return (latitude, longitude) if known else (math.nan, math.nan)
