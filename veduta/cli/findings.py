"""The commands that carry a study on from its motifs: links, and a site."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import veduta
from veduta.cli import flags
from veduta.cli.output import check_targets, show, tell

LISTED = 40


def links(
    store: flags.Store,
    by: Annotated[str, Option(metavar="COLUMN", help="The column of the metadata, such as book or printer.")],
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the links as CSV.")] = None,
    graphml: Annotated[
        Path | None, Option(metavar="FILE", help="Write them as a graph for Gephi or NetworkX.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page with a graph, a matrix and a timeline.")
    ] = None,
    project: flags.Project = None,
    also: flags.Also = None,
    work: flags.Work = None,
) -> None:
    """Join books, printers, places or any other column by the motifs that they share."""
    from veduta.results.exports.table import link_table

    check_targets(csv, graphml, html)
    with veduta.open([store, *also] if also else store, preload=False) as collection:
        found = collection.links(by, project, work)
        for path, write in (
            (csv, veduta.write_csv),
            (graphml, veduta.write_graphml),
            (html, veduta.write_html),
        ):
            if path:
                write(found, path)
    for note in found.notes:
        tell(f"Note: {note}")
    if found:
        show(link_table(found, LISTED))
    else:
        tell(f"No two values of {found.by} share a motif.")


def publish(
    store: flags.Store,
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder, or that of an earlier site.")],
    project: flags.Project = None,
    search: Annotated[
        list[str] | None, Option(metavar="NAME", help="A search to show; may be repeated.")
    ] = None,
    sets: Annotated[
        list[str] | None, Option("--set", metavar="NAME", help="A set to show; may be repeated.")
    ] = None,
    motif: Annotated[
        list[str] | None, Option(metavar="N|NAME", help="A motif to show; may be repeated.")
    ] = None,
    links: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Link the motifs by this; may be repeated.")
    ] = None,
    maps: Annotated[bool, Option("--maps", help="Give each search a map of its matches.")] = False,
    notes: Annotated[bool, Option("--notes", help="Include your notes.")] = False,
    title: Annotated[str, Option(metavar="TEXT", help="The site's title.")] = "Findings",
    folder: flags.Folder = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="Where the site will be served, for IIIF.")
    ] = None,
    tiles: flags.Tiles = None,
) -> None:
    """Write a static site. By default it has the sets, the marked searches and the named motifs."""
    sections = veduta.publish(
        store,
        out,
        project,
        searches=search or (),
        sets=sets or (),
        motifs=motif or (),
        links=links or (),
        maps=maps,
        notes=notes,
        title=title,
        folder=folder,
        base_url=base_url,
        tiles=tiles,
    )
    for section, titles in sections.items():
        more = " and more" if len(titles) > LISTED else ""
        tell(f"{section}: {'; '.join(titles[:LISTED])}{more}.")
    print(f"Open {out / 'index.html'}")
