"""Latitudes and longitudes as people write them."""

import math
import re
from itertools import pairwise

_NUMBER = r"(\d+(?:[.,]\d+)?(?:E[-+]\d+)?)"
_DEGREES = re.compile(
    rf"([-+NSEW]?)\s*{_NUMBER}(?:[\s°º˚:]+{_NUMBER}(?:[\s'\u2019\u2032\u00b4:]+{_NUMBER})?)?"
    r"[\s°º˚'\u2019\u2032\u00b4\"\u201d\u2033]*([NSEW]?)"
)


def parse_degrees(text: str, most: float) -> float:
    """Read decimal degrees, or degrees, minutes and seconds; NaN for anything else.

    `most` is 90 for a latitude and 180 for a longitude, and a compass point must be of that kind.
    """
    text = text.strip().upper().replace("\u2212", "-").replace("DEG", "°")
    text = re.sub(r"^([NSEW])(\d{3})(\d\d)(\d\d)$", r"\1\2 \3 \4", text)  # MARC's hdddmmss
    if not (found := _DEGREES.fullmatch(text)):
        return math.nan
    sign, *numbers, point = found.groups()
    parts = [float(number.replace(",", ".")) for number in numbers if number]
    value = sum(part / 60**n for n, part in enumerate(parts))
    if (
        value > most
        or any(whole % 1 or part >= 60 for whole, part in pairwise(parts))
        or (sign + point).strip("+-") not in (("", "N", "S") if most == 90 else ("", "E", "W"))
    ):
        return math.nan
    return -value if {sign, point} & {"-", "S", "W"} else value
