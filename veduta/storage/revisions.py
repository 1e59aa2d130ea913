"""A cheap way to tell that nothing has been published in a store since one last looked."""

import hashlib
from pathlib import Path

from veduta.errors import VedutaError
from veduta.storage.files import places, s3


def revision(location: str) -> str | None:
    """A text that changes with the store's root. It is None if that cannot be read: the manifest says why."""
    try:
        if not places.is_remote(location):
            return hashlib.sha256(Path(location, "zarr.json").read_bytes()).hexdigest()
        with s3.reaching(location):
            return s3.bucket(location).head("zarr.json")["e_tag"]
    except (OSError, VedutaError):
        return None
