"""Where a picture was made, by the positions of its matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veduta.results.records import Match

EARTH_METRES = 6_371_000
LEAST_RADIUS_METRES = 100
"""Two views of one scene are seldom taken from one spot."""
LARGEST_RADIUS_METRES = 25_000
LEAST_PROBABILITY = 0.2
OUTWEIGHED_SHARE = 0.05
"""The matches outside the radius have at most this probability in all, times the odds of the best."""


class Place(NamedTuple):
    """Where a query was probably made: degrees north and east, and a radius in metres.

    `probability` is that of the match on which it rests.
    """

    latitude: float
    longitude: float
    radius_m: int
    probability: float


def estimate(matches: Sequence[Match]) -> Place | None:
    """The likeliest match's position. The radius holds each rival that is convincing or not outweighed."""
    placed = sorted(
        (match for match in matches if match.position), key=lambda match: -(match.probability or 0)
    )
    if not placed or (best := placed[0].probability or 0) < LEAST_PROBABILITY:
        return None
    positions = np.array([match.position for match in placed])
    metres = distances(positions[0], positions)
    farthest_first = np.argsort(-metres, kind="stable")
    beyond = np.cumsum([placed[n].probability or 0 for n in farthest_first])
    held = farthest_first[beyond * (1 - best) > OUTWEIGHED_SHARE * best].tolist()
    held += [n for n, match in enumerate(placed) if match.convincing]
    radius = round(LEAST_RADIUS_METRES + metres[held].max(initial=0))
    latitude, longitude = positions[0].tolist()
    return Place(latitude, longitude, radius, best) if radius <= LARGEST_RADIUS_METRES else None


def distances(one: Sequence[float] | np.ndarray, others: np.ndarray) -> np.ndarray:
    """Metres along the Earth, from one latitude and longitude to each of some."""
    (north, east), (norths, easts) = np.radians(one), np.radians(others).T
    across = np.cos(north) * np.cos(norths) * np.sin((easts - east) / 2) ** 2
    return 2 * EARTH_METRES * np.arcsin(np.sqrt(np.sin((norths - north) / 2) ** 2 + across).clip(max=1))
