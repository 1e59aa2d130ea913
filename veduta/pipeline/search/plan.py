"""A search's options, completed and checked against a store."""

from __future__ import annotations

from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from veduta.errors import InputError
from veduta.kernels.learn.verdict import JUDGED
from veduta.options import OPTIONS, Options
from veduta.pipeline.feature_registry import choose, is_known
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.storage.manifest import Network, Settings

MOST_ANGLES = 36
DRAFT_TOP = 50
ROOM = 3
IMAGES_A_MATCH = 10
"""Expansion takes at most one image in this many."""

_LEFT_OUT = (
    "The store's feature {} is not known here, and was left out. Its package can list it as an entry point."
)
_LARGE, _FEW = 1000, 20  # a resolution, and a number of images


class Plan(SimpleNamespace):
    """Has a value for each of `Options`. Its `features` are those on the grid; the rest are `networks`.

    The first network by name leads the expansion, whichever the store got first.
    `weighing` is the method that weighs the cues, even where the grid features' template was not trained.
    """

    features: tuple[str, ...]
    networks: tuple[Network, ...]
    weighing: str
    angles: tuple[float, ...]
    filters: dict[str, Any]
    notes: tuple[str, ...] = ()
    room: int = ROOM
    hasty: bool = False

    @classmethod
    def of(cls, options: Options, settings: Settings, images: int = 0) -> Plan:
        if unknown := sorted(options.keys() - OPTIONS.keys()):
            raise TypeError(f"A search has no option {unknown[0]!r}. It has: {', '.join(OPTIONS)}.")
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            OPTIONS[name].check(name, value)
        if not 1e-6 <= given.get("c", 1) <= 1e6:
            raise InputError(f"`c` must be from 0.000001 to 1,000,000, not {given['c']!r}.")
        values = {name: option.default for name, option in OPTIONS.items()} | {"features": settings.features}
        if given.get("paper"):
            values |= {name: option.paper for name, option in OPTIONS.items() if option.paper is not None}
            values["features"] = settings.grid_features
        if settings.resolution >= _LARGE and images >= _FEW:  # a few large images hold enough negatives
            values["keep_out"] = min(values["keep_out"], images // 4)
        if given.get("method") == "whitened":
            for name in filter(given.get, ("paper", "rounds", "c", "keep_out", "expand", "negatives")):
                raise InputError(
                    f"The whitened method is one pass with no training, so `{name}` does not apply."
                )
            values |= {"rounds": 0, "keep_out": 0, "expand": 0, "geometry": "none"}
        strange = [] if "features" in given else [name for name in values["features"] if not is_known(name)]
        values["features"] = [name for name in values["features"] if name not in strange] or strange
        features = choose((values := values | given)["features"], settings.features)
        return cls(**values).but(
            features=tuple(name for name in features if name in settings.grid_features),
            networks=tuple(
                sorted((n for n in settings.networks if n.feature in features), key=attrgetter("feature"))
            ),
            weighing=values["method"],
            notes=tuple(_LEFT_OUT.format(name) for name in strange),
            angles=_angles(values["rotations"]),
            filters={name: v for name, v in given.items() if OPTIONS[name].filters and v not in ((), [])},
        )

    @classmethod
    def for_corpus(cls, options: Options, corpus: Corpus) -> Plan:
        """As `of`, with a word on the features that several stores do not share."""
        if named := options.get("features"):
            wanted = choose(named, [*corpus.settings.features, *corpus.left_out])
            for name in (name for name in wanted if name in corpus.left_out):
                raise InputError(f"The store {corpus.lacking(name).location} lacks the feature {name}.")
        plan = cls.of(options, corpus.settings, corpus.images)
        note = f"Features that the stores do not share were left out: {', '.join(corpus.left_out)}."
        return plan.but(notes=(note, *plan.notes)) if corpus.left_out and not named else plan

    def but(self, **changes: Any) -> Plan:
        return Plan(**vars(self) | changes)

    def blended(self, corpus: Corpus) -> int:
        """How many matches expansion may blend in."""
        return min(self.expand, corpus.images // IMAGES_A_MATCH)

    @property
    def depth(self) -> int:
        """Images to rank, which leaves `room` for that many copies of each of the top ones."""
        return max(self.top + (self.room - 1) * min(max(self.top, 20), 50) * (not self.all_copies), JUDGED)

    @property
    def draft(self) -> Plan:
        """The plan of a ranking that is shown while the training goes on."""
        return self.but(top=min(self.top, DRAFT_TOP), expand=0, rerank="none", geometry="none", room=ROOM)

    @property
    def glance(self) -> Plan:
        """The plan of a quick look at one of many views."""
        return self.but(expand=0, geometry="none", hasty=True)

    @property
    def views(self) -> int:
        return len(self.angles) * (2 if self.mirror else 1)


def _angles(rotations: Any) -> tuple[float, ...]:
    """Return degrees from 0 to under 360, with 0 first."""
    listed = rotations.replace("°", "").replace(",", " ").split() if isinstance(rotations, str) else rotations
    try:
        numbers = np.array(listed, float).ravel()
    except (TypeError, ValueError):
        numbers = np.array([])
    if not len(numbers) or not np.isfinite(numbers).all() or isinstance(rotations, bool):
        raise InputError(f"`rotations` is a count, such as 4, or degrees, such as -15,15. Got {rotations!r}.")
    if np.ndim(rotations) == 0 and len(numbers) == 1 and numbers[0] in range(1, MOST_ANGLES + 1):
        numbers = np.linspace(0, 360, int(numbers[0]), endpoint=False)
    angles = np.unique(np.r_[0, (numbers % 360).round(2) % 360])
    if len(angles) > MOST_ANGLES:
        raise InputError(f"`rotations` gives {len(angles)} angles, and the limit is {MOST_ANGLES}.")
    return tuple(angles.tolist())
