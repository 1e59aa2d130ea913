"""The commands that show and correct motifs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import veduta
from veduta.cli import flags
from veduta.cli.exporting import OF_SEARCHES, Exports, with_exports_but
from veduta.cli.output import check_targets, show, show_json, tell
from veduta.text import paged, printable

app = typer.Typer(
    help="Show and correct the motifs. Each step can be undone.", no_args_is_help=True, rich_markup_mode=None
)

Which = Annotated[str, Argument(metavar="MOTIF", help="Its number or its name.")]
Impression = Annotated[
    str, Argument(metavar="IMPRESSION", help="Its number in `veduta motifs show`, or its image.")
]
Name = Annotated[str, Argument(metavar="NAME")]
BoxText = Annotated[str, Option(metavar="X,Y,W,H", help="The box in the image's pixels.")]


@contextmanager
def _opened(store: str, project: Path | None) -> Iterator["veduta.MotifCatalogue"]:
    """Afterwards, say what was decided."""
    with veduta.open(store, preload=False) as collection:
        before = len((catalogue := collection.motif_catalogue(project)).steps)
        yield catalogue
        for step in catalogue.steps[before:]:
            tell(f"Done: {step}.")


def _impression(motif: "veduta.Motif", given: str) -> "veduta.Match":
    fitting = [
        match for n, match in enumerate(motif.matches, 1) if given in (str(n), paged(match.image, match.page))
    ]
    if len(fitting) != 1:
        cause = "more than one impression in" if fitting else "no impression"
        raise veduta.InputError(f"{motif.title} has {cause} {given}. `veduta motifs show` numbers them.")
    return fitting[0]


@app.command("list")
@with_exports_but(*OF_SEARCHES)
def list_motifs(
    store: flags.Store, project: flags.Project = None, json: flags.Json = False, *, exports: Exports
) -> None:
    """List the motifs as they stand, without a new discovery."""
    from veduta.results.exports.table import motif_table

    exports.check()
    with _opened(store, project) as catalogue:
        exports.write(motifs := catalogue.motifs())
    if json:
        show_json(motifs.to_dict())
    else:
        show(motif_table(motifs))


@app.command("show")
def show_motif(
    store: flags.Store,
    motif: Which,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page of the motif through time.")
    ] = None,
    folder: flags.Folder = None,
    project: flags.Project = None,
) -> None:
    """List a motif's impressions, or compare them on a page."""
    from veduta.results.exports.table import impression_table

    check_targets(html)
    with _opened(store, project) as catalogue:
        found = catalogue.motifs().called(motif)
        if html:
            veduta.write_history(found, html, folder)
    show(impression_table(found.matches))


@app.command()
def name(store: flags.Store, motif: Which, name: Name, project: flags.Project = None) -> None:
    """Name a motif. Its new impressions then wait for your review."""
    with _opened(store, project) as catalogue:
        catalogue.name(catalogue.motifs().called(motif), name)


@app.command()
def merge(store: flags.Store, motif: Which, other: Which, project: flags.Project = None) -> None:
    """Move the impressions of the second motif into the first."""
    with _opened(store, project) as catalogue:
        catalogue.merge(*map(catalogue.motifs().called, (motif, other)))


@app.command()
def split(
    store: flags.Store,
    motif: Which,
    impressions: Annotated[list[str], Argument(metavar="IMPRESSION...")],
    project: flags.Project = None,
) -> None:
    """Make a new motif of some impressions."""
    with _opened(store, project) as catalogue:
        found = catalogue.motifs().called(motif)
        catalogue.split(found, [_impression(found, given) for given in impressions])


@app.command()
def reject(store: flags.Store, motif: Which, project: flags.Project = None) -> None:
    """Say that this is no motif."""
    with _opened(store, project) as catalogue:
        catalogue.reject(catalogue.motifs().called(motif))


@app.command()
def add(
    store: flags.Store,
    motif: Which,
    image: Annotated[str, Argument(metavar="IMAGE")],
    box: BoxText,
    project: flags.Project = None,
) -> None:
    """Add an impression to a motif."""
    with _opened(store, project) as catalogue:
        catalogue.add(catalogue.motifs().called(motif), image, flags.box(box))


@app.command()
def remove(store: flags.Store, motif: Which, impression: Impression, project: flags.Project = None) -> None:
    """Take an impression out of a motif."""
    with _opened(store, project) as catalogue:
        catalogue.remove(found := catalogue.motifs().called(motif), _impression(found, impression))


@app.command()
def rebox(
    store: flags.Store, motif: Which, impression: Impression, box: BoxText, project: flags.Project = None
) -> None:
    """Give an impression another box."""
    with _opened(store, project) as catalogue:
        found = catalogue.motifs().called(motif)
        catalogue.rebox(found, _impression(found, impression), flags.box(box) or ())


@app.command()
def promote(
    store: flags.Store,
    search: Annotated[str, Argument(metavar="SEARCH", help="The name of a search in the project.")],
    name: Name,
    project: flags.Project = None,
) -> None:
    """Make a motif of the matches that are marked right in a search."""
    from veduta.web.kept_results import right_matches

    with veduta.open(store, preload=False) as collection:
        matches = right_matches(collection, collection.project_folder(project), search)
        (catalogue := collection.motif_catalogue(project)).promote(matches, name)
        tell(f"Done: {catalogue.steps[-1]}.")


@app.command()
def review(store: flags.Store, motif: Which, project: flags.Project = None) -> None:
    """Accept or decline a named motif's new impressions, the most doubtful first. The page shows them too."""
    with _opened(store, project) as catalogue:
        if not (found := catalogue.motifs().called(motif)).offered:
            tell(f"{found.title} has no new impression to review.")
        for match in found.offered:
            where = f"{printable(paged(match.image, match.page))} at {','.join(map(str, match.box))}"
            is_right = typer.confirm(
                f"Is {where}, of score {match.score:.1f}, an impression of it?", default=None
            )
            (catalogue.add if is_right else catalogue.remove)(found, match)


@app.command()
def undo(store: flags.Store, project: flags.Project = None) -> None:
    """Take back the last step."""
    with _opened(store, project) as catalogue:
        tell(f"Undone: {catalogue.undo()}.")
