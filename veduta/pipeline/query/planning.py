"""Complete a search's options, and check them against a store."""

from dataclasses import fields
from typing import Any

import numpy as np

from veduta.errors import InputError
from veduta.options import OPTIONS, Options
from veduta.pipeline.feature_registry import choose, is_known
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.summary import DECODED

MOST_ANGLES = 36
ROUNDS_BESIDE_NETWORK = 1
FINE_RESOLUTION = 1000
"""From here on, a few images hold enough negatives, so only a quarter of them are kept out."""

_UNTRAINED = {"rounds": 0, "keep_out": 0, "expand": 0, "geometry": "none", "mirror": False}


def plan_of(options: Options, corpus: Corpus) -> Plan:
    given, settings = _checked(options), corpus.settings
    features, notes = _features(given, corpus)
    networks = [network for network in settings.networks if network.feature in features]
    values = _defaults(given, corpus, has_network=bool(networks)) | given
    if settings.lean and (values["paper"] or values["miner"] != "codes"):
        notes = *notes, DECODED
    values |= {
        "features": tuple(name for name in features if name in settings.grid_features),
        "networks": tuple(sorted(networks, key=lambda network: network.feature)),
        "angles": angles_of(values["rotations"]),
        "filters": {name: v for name, v in given.items() if OPTIONS[name].filters and v not in ((), [])},
        "notes": notes,
    }
    return Plan(**{field.name: values[field.name] for field in fields(Plan) if field.name in values})


def _checked(options: Options) -> dict[str, Any]:
    """The options that have a value."""
    if unknown := sorted(options.keys() - OPTIONS.keys()):
        raise TypeError(f"A search has no option {unknown[0]!r}. It has: {', '.join(OPTIONS)}.")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        OPTIONS[name].check(name, value)
    if not 1e-6 <= given.get("c", 1) <= 1e6:
        raise InputError(f"`c` must be from 0.000001 to 1,000,000, not {given['c']!r}.")
    if given.get("method") == "whitened":
        for name in filter(given.get, ("paper", "rounds", "c", "keep_out", "expand", "negatives")):
            raise InputError(f"The whitened method is one pass with no training, so `{name}` does not apply.")
    return given


def _defaults(given: dict[str, Any], corpus: Corpus, has_network: bool) -> dict[str, Any]:
    values = {name: option.default for name, option in OPTIONS.items()}
    if has_network:
        values["rounds"] = ROUNDS_BESIDE_NETWORK
    if given.get("paper"):
        values |= {name: option.paper for name, option in OPTIONS.items() if option.paper is not None}
    if corpus.settings.resolution >= FINE_RESOLUTION and corpus.images >= values["keep_out"] / 2:
        values["keep_out"] = min(values["keep_out"], corpus.images // 4)
    return values | _UNTRAINED if given.get("method") == "whitened" else values


def _features(given: dict[str, Any], corpus: Corpus) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the features to use, and notes on those of the stores that cannot be."""
    settings = corpus.settings
    if "features" in given:
        for name in choose(given["features"], [*settings.features, *corpus.left_out]):
            if name in corpus.left_out:
                raise InputError(f"The store {corpus.lacking(name).location} lacks the feature {name}.")
        return choose(given["features"], settings.features), ()
    stored = settings.grid_features if given.get("paper") else settings.features
    notes = [
        f"The store's feature {name} is not known here, and was left out. "
        "Its package can list it as an entry point."
        for name in stored
        if not is_known(name)
    ]
    if corpus.left_out:
        notes.insert(0, f"Features that the stores do not share were left out: {', '.join(corpus.left_out)}.")
    return choose(list(filter(is_known, stored)) or stored, settings.features), tuple(notes)


def angles_of(rotations: Any) -> tuple[float, ...]:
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
