"""Commands that search a store."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.exporting import Exports, with_exports
from veduta.cli.output import show, show_json, tell, tell_skipped
from veduta.options import OPTIONS


@on_cluster
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where its files go.")] = Path("veduta-demo"),
    *,
    client: "veduta.Cluster",
) -> None:
    """Search sample photos with a sketch, discover reprints on sample pages, and write both to DIR."""
    tell("The first run downloads the network and compiles the kernels, so later ones are faster.")
    _show_tables([veduta.demo(folder, client=client, progress=True)])
    tell(f"Open {folder / 'results.html'} for the matches, and {folder / 'book/motifs.html'} for the motifs.")
    tell(f"{folder / 'negative.html'} shows what the network adds.")
    tell(
        f"To search the photos from a browser, run `veduta serve {shlex.quote(str(folder / 'photos.zarr'))}`."
    )


@on_cluster
@flags.with_options(*OPTIONS)
@with_exports
def search(
    context: Context,
    store: flags.Store,
    image: Annotated[Path | None, Argument(metavar="[IMAGE]", help="The picture to look for.")] = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="The part of it to look for, in pixels.")
    ] = None,
    page: Annotated[int | None, Option(metavar="N", help="Its page, if it is a PDF or a TIFF.")] = None,
    text: Annotated[
        str | None, Option(metavar="WORDS", help="What to look for, in place of IMAGE or beside it.")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV of queries, in place of IMAGE.")
    ] = None,
    saved: Annotated[Path | None, Option(metavar="FILE", help="A saved query, in place of IMAGE.")] = None,
    motif: Annotated[
        int | None,
        Option(metavar="N", min=1, help="A motif of the last `veduta discover`, in place of IMAGE."),
    ] = None,
    also: flags.Also = None,
    example: Annotated[
        list[str] | None, Option(metavar="IMAGE[:X,Y,W,H]", help="Another picture of it; may be repeated.")
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="A picture that is dark where IMAGE is ignored.")
    ] = None,
    right: Annotated[
        list[str] | None, Option(metavar="NAME", help="An indexed image that is a match; may be repeated.")
    ] = None,
    wrong: Annotated[
        list[str] | None, Option(metavar="NAME", help="One that is not; may be repeated.")
    ] = None,
    save_query: Annotated[
        Path | None, Option(metavar="FILE", help="Write the trained query, for --saved.")
    ] = None,
    json: flags.Json = False,
    *,
    exports: Exports,
    options: "veduta.Options",
    client: "veduta.Cluster",
) -> None:
    """Find a picture, some words, or a batch of them, in a store."""
    if [image or text, queries, saved, motif].count(None) != 3:
        raise veduta.InputError(
            "Give either an IMAGE or --text WORDS, or --queries FILE, or --saved FILE, or --motif N."
        )
    for_one_query: dict[str, object] = {"box": box, "page": page, "example": example, "mask": mask}
    if text is None:
        for_one_query |= {"right": right, "wrong": wrong, "save-query": save_query}
    if not (image or motif) and (stray := [name for name, value in for_one_query.items() if value]):
        hint = " In a batch, each row has its own box." if queries and box else ""
        raise veduta.InputError(f"--{stray[0]} goes with an IMAGE.{hint}")
    examples = list(map(_example, example or ()))
    exports.check(
        save_query, inputs=(image, queries, saved, mask, *(Path(str(each.image)) for each in examples))
    )
    lasting = bool(queries or context.params["scheduler"])  # a later search will find the workers' caches
    stores = [store, *also] if also else store
    with veduta.open(stores, client=client, preload=lasting, progress=True) as collection:
        if queries:
            pictured = bool(exports.html or exports.plate or exports.then_and_now)
            results = _batch(collection, queries, options, pictured)
        elif saved:
            results = [collection.search_saved(saved, **options)]
        elif image or motif:
            steering: dict[str, Any] = {"examples": examples, "mask": mask, "right": right, "wrong": wrong}
            query = image or collection.motifs().called(motif or 0)
            results = [collection.search(query, flags.box(box), page=page, text=text, **steering, **options)]
        else:
            results = [collection.search_text(str(text), right=right or (), wrong=wrong or (), **options)]
        for note in dict.fromkeys(note for result in results for note in result.notes):
            tell(f"Note: {note}")
        if save_query:
            veduta.save_query(results[0], save_query)
        exports.write(results)
        if exports.geojson or exports.map:
            _tell_unplaced(results)
    if json:
        show_json([result.to_dict() for result in results] if queries else results[0].to_dict())
    elif not (queries and exports.files):
        _show_tables(results)


def _example(text: str) -> "veduta.Query":
    path, _, box = text.rpartition(":")
    if path and "," in box and not Path(text).exists():
        return veduta.Query(path, flags.box(box))
    return veduta.Query(text)


def _batch(
    collection: "veduta.Collection", path: Path, options: "veduta.Options", pictured: bool
) -> list["veduta.Result"]:
    """Only the matches are kept, unless a page is to show each query and its template."""
    queries, bad = veduta.read_queries(path)
    unused: dict[str, Any] = {"training": None} | ({} if pictured else {"picture": None, "template": {}})
    found = collection.search_each(
        queries, on_error=lambda query, error: bad.append((query.label, str(error))), **options
    )
    results = [replace(result, **unused) for result in found]
    tell_skipped(bad)
    if not results:
        raise veduta.InputError(f"None of the queries in {path} could be used.")
    return results


def _tell_unplaced(results: list["veduta.Result"]) -> None:
    if unplaced := [result.name for result in results if not result.place]:
        tell(f"Queries that cannot be placed by their matches: {len(unplaced):,}, such as {unplaced[0]}.")


def _show_tables(results: list["veduta.Result"]) -> None:
    from veduta.results.exports.table import match_table

    for result in results:
        show(match_table(result))
        if place := result.place:
            print(
                f"It was made within {place.radius_m:,} m of {place.latitude:.5f}, {place.longitude:.5f}, "
                f"by a match of probability {place.probability:.2f}."
            )
