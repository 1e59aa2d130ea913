"""The command that lists a store's figures."""

from typing import Annotated, Any

from typer import Option

import veduta
from veduta.cli import flags
from veduta.cli.exporting import OF_SEARCHES, Exports, with_exports_but
from veduta.cli.output import show, show_json, tell
from veduta.options import OPTIONS

LISTED = 40


@flags.with_options(*(name for name, option in OPTIONS.items() if option.filters))
@with_exports_but("plate", "plate_ranks", "aligned", "detections", *OF_SEARCHES)
def figures(
    store: flags.Store,
    kind: Annotated[
        list[str] | None,
        Option("--kind", metavar="KIND", help="Only picture, ornament, initial or stamp; may be repeated."),
    ] = None,
    min_size: Annotated[int, Option(metavar="PX", help="Leave out the boxes with a shorter side.")] = 0,
    json: flags.Json = False,
    *,
    exports: Exports,
    options: dict[str, Any],
) -> None:
    """List the pictures, ornaments, initials and stamps of a store."""
    from veduta.results.exports.table import figure_table

    exports.check()
    with veduta.open(store, preload=False) as collection:
        found = collection.figures(kind, min_size=min_size, **options)
        exports.write(found)
    for note in found.notes:
        tell(f"Note: {note}")
    if json:
        show_json(found.to_dict())
    else:
        show(figure_table(found, LISTED))
