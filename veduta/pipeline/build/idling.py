"""Tell that a run of `index` has nothing to do, without opening a shard."""

import hashlib

from veduta.pipeline.build import choosing
from veduta.sources.catalogue import Catalogue
from veduta.sources.listing import Listing
from veduta.storage import inventory
from veduta.storage.choices import Choice
from veduta.storage.files import locks, places
from veduta.storage.manifest import Manifest, Settings, read_manifest


def inputs_of(listing: Listing, choice: Choice, settings: Settings) -> str | None:
    """A digest of all that a run goes by. There is none for a source that brings facts of its own."""
    if listing.facts or listing.partial:
        return None
    digest = hashlib.sha256(
        ascii((listing.unread, listing.skipped, listing.passed_over, choice, settings)).encode()
    )
    for file in listing.files:
        digest.update(ascii(file.stamp).encode())
    return digest.hexdigest()


def is_up_to_date(
    location: str, manifest: Manifest, inputs: str | None, given: Catalogue | None, folder: str
) -> bool:
    """Whether the last run had the same inputs, and none of the store's files is in doubt since."""
    if inputs is None or inputs != manifest.inputs or (given and given.source != manifest.given_table):
        return False
    if choosing.source(manifest, manifest, folder) != manifest.source:
        return False
    with locks.sole_writer(location):
        if read_manifest(location) != manifest:
            return False
        files = places.files(location)
        has_backup = "backup/zarr.json" in files and files["backup/zarr.json"].size == files["zarr.json"].size
        return has_backup and not inventory.suspects(location, inventory.needed(location, manifest), files)
