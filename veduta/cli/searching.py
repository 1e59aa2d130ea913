"""Commands that search a store."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Context, Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.output import check_targets, show, show_json, tell, tell_skipped
from veduta.results.text import printable


@on_cluster
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where its files go.")] = Path("veduta-demo"),
    *,
    client: "veduta.Cluster",
) -> None:
    """Index sample photos, search them with a sketch, and write DIR/results.html."""
    tell("The first run compiles the kernels, so it takes some seconds longer than later ones.")
    _show_tables([veduta.demo(folder, client=client, progress=True)])
    tell(f"Open {folder / 'results.html'} to see the matches.")


@on_cluster
def search(
    context: Context,
    store: flags.Store,
    image: Annotated[Path | None, Argument(metavar="[IMAGE]", help="The picture to look for.")] = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="The part of it to look for, in pixels.")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV of queries, in place of IMAGE.")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many images to return.")] = 20,
    boxes: Annotated[int, Option(metavar="N", help="Boxes an image at most.")] = 1,
    min_score: Annotated[
        float | None, Option(metavar="S", help="Leave out matches that score less. 11 is convincing.")
    ] = None,
    include: flags.Include = None,
    exclude: flags.Exclude = None,
    date: Annotated[
        str | None, Option(metavar="FROM..TO", help="Only images of these years or days.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Only images with this in their metadata.")
    ] = None,
    near: Annotated[
        str | None,
        Option(metavar="LAT,LON,DISTANCE", help="Only images from near there, as in 45.43,12.34,30mi."),
    ] = None,
    exclude_source: Annotated[
        bool, Option("--exclude-source", help="Leave out the query's own picture.")
    ] = False,
    all_copies: Annotated[
        bool, Option("--all-copies", help="List each copy of a picture by itself.")
    ] = False,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the results as CSV.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the results as one web page.")] = None,
    json: flags.Json = False,
    method: flags.Method = None,
    features: flags.Features = None,
    miner: flags.Miner = None,
    rounds: flags.Rounds = None,
    keep_out: flags.KeepOut = None,
    expand: flags.Expand = None,
    negatives: flags.Negatives = None,
    rerank: flags.Rerank = None,
    mirror: flags.Mirror = False,
    rotations: flags.Rotations = None,
    paper: flags.Paper = False,
    *,
    client: "veduta.Cluster",
) -> None:
    """Find a picture, or a batch of them, in a store."""
    if (image is None) == (queries is None):
        raise veduta.InputError("Give either an IMAGE or --queries FILE.")
    if queries and box:
        raise veduta.InputError("--box goes with an IMAGE. In a batch, each row has its own box.")
    check_targets(csv, html, inputs=(image, queries))
    lasting = bool(queries or context.params["scheduler"])  # a later search will find the workers' caches
    with veduta.open(store, client=client, preload=lasting, progress=True) as collection:
        if queries:
            results = _batch(collection, queries, _options(context))
        elif image:
            results = [collection.search(image, _box(box), **_options(context))]
        for note in dict.fromkeys(note for result in results for note in result.notes):
            tell(f"Note: {note}")
        if csv:
            veduta.write_csv(results, csv)
        if html:
            veduta.write_html(results, html)
    if json:
        show_json([result.to_dict() for result in results] if queries else results[0].to_dict())
    elif not (queries and (csv or html)):
        _show_tables(results)


@on_cluster
def evaluate(
    context: Context,
    store: flags.Store,
    folder: Annotated[Path, Argument(metavar="SET", help="A folder with queries.csv and truth.csv.")],
    json: flags.Json = False,
    method: flags.Method = None,
    features: flags.Features = None,
    miner: flags.Miner = None,
    rounds: flags.Rounds = None,
    keep_out: flags.KeepOut = None,
    expand: flags.Expand = None,
    negatives: flags.Negatives = None,
    rerank: flags.Rerank = None,
    mirror: flags.Mirror = False,
    rotations: flags.Rotations = None,
    paper: flags.Paper = False,
    *,
    client: "veduta.Cluster",
) -> None:
    """Measure bounded mean average precision on a set with known answers."""
    with veduta.open(store, client=client, progress=True) as collection:
        scores = veduta.evaluate(collection, folder, **_options(context))
    if json:
        show_json({group: asdict(score) for group, score in scores.items()})
        return
    width = max(map(len, scores))
    for group, score in scores.items():
        figures = f"{score.queries:4} queries  map {score.map:.3f}  located {score.located:.3f}"
        print(f"{printable(group):{width}}  {figures}")


def _options(context: Context) -> "veduta.Options":
    """The flags that have the names of a search's options."""
    names = veduta.Options.__annotations__
    return cast("veduta.Options", {name: value for name, value in context.params.items() if name in names})


def _box(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise veduta.InputError(f"--box takes four numbers, X,Y,WIDTH,HEIGHT, not {text!r}.") from None
    return [x, y, width, height]


def _batch(collection: "veduta.Collection", path: Path, options: "veduta.Options") -> list["veduta.Result"]:
    queries, bad = veduta.read_queries(path)
    results = collection.search_batch(
        queries, on_error=lambda query, error: bad.append((query.label, str(error))), **options
    )
    tell_skipped(bad)
    if not results:
        raise veduta.InputError(f"None of the queries in {path} could be used.")
    return results


def _show_tables(results: list["veduta.Result"]) -> None:
    from veduta.results.table import match_table

    for result in results:
        show(match_table(result))
