"""Failures that a user can put right. Each message is one plain sentence or two that name the cause."""

from collections.abc import Sequence
from numbers import Integral


class VedutaError(Exception):
    """Base of every error that Veduta raises on purpose."""


class InputError(VedutaError, ValueError):
    """A query, option, folder or table cannot be used."""


class ImageError(InputError):
    """A file cannot be read as a picture. The message is the reason, without the path."""


class BrokenImageError(ImageError):
    """The fault lies in the file's bytes, and not in a limit or the machine, so another try cannot help."""


class StoreError(VedutaError):
    """A store is absent, damaged, too new, or not a Veduta store."""


class DamageError(StoreError):
    """A chunk of a store is missing, or fails its checksum."""


class Cancelled(VedutaError):
    """A search was stopped through its `cancel` event."""


def check_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse an option that is not a whole number within its limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"`{name}` must be a whole number from {least:,} to {most:,}, not {value!r}.")


def check_choice(name: str, value: object, choices: Sequence[str]) -> int:
    """Return an option's place among its choices, or refuse it."""
    if value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(choices)}, not {value!r}.")
    return choices.index(value)
