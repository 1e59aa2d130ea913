"""The command that finds what repeats in a store."""

from typing import Annotated, Any

from typer import Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.exporting import OF_SEARCHES, Exports, with_exports_but
from veduta.cli.output import show, show_json, tell
from veduta.options import OPTIONS


@on_cluster
@flags.with_options("features", *(name for name, option in OPTIONS.items() if option.filters))
@with_exports_but(*OF_SEARCHES)
def discover(
    store: flags.Store,
    top: Annotated[int, Option(metavar="N", help="How many motifs to return.")] = 200,
    mirror: Annotated[bool, Option("--mirror", help="Also join a figure with its mirror image.")] = False,
    min_size: Annotated[int, Option(metavar="PX", help="Leave out the boxes with a shorter side.")] = 0,
    also: flags.Also = None,
    work: flags.Work = None,
    json: flags.Json = False,
    project: flags.Project = None,
    *,
    exports: Exports,
    options: dict[str, Any],
    client: "veduta.Cluster",
) -> None:
    """Find the figures that repeat in a store, with no query; update that, or resume."""
    from veduta.results.exports.table import motif_table

    exports.check()
    with veduta.open([store, *also] if also else store, client=client, progress=True) as collection:
        motifs = collection.discover(
            top, mirror=mirror, min_size=min_size, work=work, project=project, **options
        )
        exports.write(motifs)
    for note in motifs.notes:
        tell(f"Note: {note}")
    if motifs.copies:
        tell(f"Sets of whole-image copies, which --html and --json list apart: {len(motifs.copies):,}.")
    if json:
        show_json(motifs.to_dict())
    elif motifs:
        show(motif_table(motifs))
