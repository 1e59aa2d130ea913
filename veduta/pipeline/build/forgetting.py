"""What a compaction erases besides shards: every trace of the images that have left."""

from collections.abc import Collection
from dataclasses import replace

from veduta.pipeline.build import cataloguing, identities, rows, tables
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.versions import Versions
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
    work, versions = StoredDiscovery(location), Versions(Corpus([snapshot]))
    with locks.sole_writer(location):
        work.keep_parts_of(versions.places.keys())
        if (pairs := work.pairs()) is None or (published := work.members()) is None:
            work.withdraw()
            return
        members, provenance = published
        pairs = pairs.among(versions.places.keys())
        members = members.among([id for id in members.ids.tolist() if versions.now(id) is not None])
        names, pages = versions.names(pairs.ids)
        work.publish(pairs, names, pages, members, provenance)
