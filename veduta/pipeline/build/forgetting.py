"""What a compaction erases besides shards: every trace of the images that have left."""

from collections.abc import Collection
from dataclasses import replace

from veduta.pipeline.build import cataloguing, identities, rows, tables
from veduta.pipeline.snapshot import versions
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage import discoveries, outputs
from veduta.storage.discoveries import StoredDiscovery
from veduta.storage.files import locks
from veduta.storage.manifest import Manifest
from veduta.storage.shards import ImageRecord


def forget_in_tables(location: str, manifest: Manifest, live: Collection[ImageRecord]) -> Manifest:
    """Write the catalogue and the lineage of the `live` images alone."""
    if (table := tables.if_whole(location, manifest.catalogue)).rows:
        kept = rows.compacted(table, cataloguing.digests(live))
        manifest = replace(manifest, catalogue=kept.write(location) if kept.rows else None)
    lineage = identities.if_whole(location, manifest.lineage)
    pictures = {lineage.picture(record.id) for record in live}
    return replace(manifest, lineage=lineage.of_pictures(pictures).write(location))


def forget_in_discovery(snapshot: Snapshot) -> None:
    """Keep the pairs and the motifs' members of live images alone, under their present names."""
    location = f"{snapshot.location}/{discoveries.FOLDER}"
    if outputs.root(location).attributes().get("format") != f"veduta-{discoveries.KIND}":
        return
    outputs.check_free(location, discoveries.KIND)
    work, places = StoredDiscovery(location), versions.places_by_id(snapshot)
    with locks.sole_writer(location):
        work.keep_parts_of(places.keys())
        if (pairs := work.pairs()) is None or (published := work.members()) is None:
            work.withdraw()
            return
        members, provenance = published
        pairs = pairs.among(places.keys())
        members = members.among(versions.present_versions(snapshot, places, members.ids.tolist()).keys())
        names, pages = versions.names_of(snapshot, places, pairs.ids)
        work.publish(pairs, names, pages, members, provenance)
