"""The command that measures a store's answers against known ones."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.output import check_targets, show_json
from veduta.options import OPTIONS
from veduta.text import printable


@on_cluster
@flags.with_options(*OPTIONS)
def evaluate(
    store: flags.Store,
    folder: Annotated[Path, Argument(metavar="SET", help="A folder with queries.csv and truth.csv.")],
    depth: Annotated[int, Option(metavar="N", help="How many images of each ranking count.")] = 20,
    overlap: Annotated[float, Option(metavar="IOU", help="The least that counts as located.")] = 0.5,
    versus: Annotated[
        list[str] | None,
        Option(metavar="OPTION=VALUE", help="Compare with a search that differs so; may be repeated."),
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write each query's precision as CSV.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a report with curves and pictures.")
    ] = None,
    json: flags.Json = False,
    details: Annotated[bool, Option("--details", help="Add intervals and each query to the JSON.")] = False,
    *,
    options: Any,
    client: "veduta.Cluster",
) -> None:
    """Measure bounded mean average precision on a set with known answers."""
    from veduta.results.exports.spreadsheet import as_text, write_rows

    check_targets(csv, html, inputs=(folder / "queries.csv", folder / "truth.csv"))
    changes, measure = dict(map(_change, versus or ())), dict[str, Any](depth=depth, overlap=overlap)
    with veduta.open(store, client=client, progress=True) as collection:
        scores = veduta.evaluate(collection, folder, **measure, **options)
        other = veduta.evaluate(collection, folder, **measure, **options | changes) if changes else None
    if csv:
        rows: list[list[object]] = [["query", "domain", "group", "map", "located"]]
        if other:
            rows[0] += ["other_map", "other_located"]
        for name, scored in scores.queries.items():
            texts = [as_text(text, "'") for text in (name, scored.domain, scored.group)]
            rows.append([*texts, *scored[:2], *(other.queries[name][:2] if other else ())])
        write_rows(rows, csv)
    if html:
        scores.write_html(html, other)
    if json:
        show_json(_plain({domain: _figures(scores, other, domain, details) for domain in scores}))
        return
    width = max(map(len, scores))
    for domain, score in scores.items():
        spans = ", ".join(
            f"{interval.low:.2f} to {interval.high:.2f}" for interval in scores.interval(domain).values()
        )
        figures = f"{score.queries:4} queries  map {score.map:.3f}  located {score.located:.3f}  ({spans})"
        print(f"{printable(domain):{width}}  {figures}")
    for name, gain in scores.compare(other).items() if other else ():
        print(
            f"Gain in {name} over the other setting: {gain.mean:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
        )


def _change(text: str) -> tuple[str, Any]:
    name, sign, value = (part.strip() for part in text.partition("="))
    if not sign or (name := name.lstrip("-").replace("-", "_")) not in OPTIONS:
        raise veduta.InputError(f"--versus takes an option of a search, as in method=whitened, not {text!r}.")
    try:
        kind = OPTIONS[name].kind
        OPTIONS[name].check(
            name, parsed := {"true": True, "false": False}[value.lower()] if kind is bool else kind(value)
        )
    except (KeyError, ValueError):
        raise veduta.InputError(f"--versus {text}: {name} cannot be {value!r}.") from None
    return name, parsed


def _figures(scores: Any, other: Any, domain: str, details: bool) -> dict[str, Any]:
    more = {"intervals": scores.interval(domain), "each": scores.of(domain)} if details else {}
    return asdict(scores[domain]) | more | ({"gain": scores.compare(other, domain)} if other else {})


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
