"""Failures that a user can put right. Each message is one plain sentence or two that name the cause."""


class VedutaError(Exception):
    """Base of every error that Veduta raises on purpose."""


class InputError(VedutaError, ValueError):
    """A query, option, folder or table cannot be used."""


class ImageError(InputError):
    """A file cannot be read as a picture. The message is the reason, without the path."""


class StoreError(VedutaError):
    """A store is absent, damaged, too new, or not a Veduta store."""
