"""Commands that make and describe a store."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.output import show_json, tell, tell_skipped
from veduta.text import printable

_LISTED = 20


@on_cluster
def index(
    folder: Annotated[
        str,
        Argument(
            metavar="FOLDER",
            help="The images and PDFs, at any depth; s3://BUCKET/PATH; or a IIIF address or file.",
        ),
    ],
    store: flags.Store,
    features: Annotated[
        str | None,
        Option(
            metavar="hog,...",
            help="Of hog, filterbank, ssim, sift, lbp, dino and siglip.  [default: the first three and dino]",
        ),
    ] = None,
    resolution: Annotated[
        int | None,
        Option(
            metavar="PX",
            help="One long side at which all images are seen.  [default: 400, and finer for figures]",
        ),
    ] = None,
    dino_model: Annotated[
        str | None, Option(metavar="NAME", help="A DINOv2 model or folder.  [default: facebook/dinov2-small]")
    ] = None,
    siglip_model: Annotated[
        str | None,
        Option(metavar="NAME", help="A SigLIP model or folder.  [default: google/siglip-base-patch16-224]"),
    ] = None,
    include: flags.Include = None,
    exclude: flags.Exclude = None,
    files: Annotated[
        Path | None, Option(metavar="FILE", help="Only the images that this lists, one a line.")
    ] = None,
    metadata: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV or .xlsx table of facts, with the column image.")
    ] = None,
    shard_size: Annotated[int | None, Option(metavar="N", help="Images in a shard at most.")] = None,
    max_pixels: Annotated[int, Option(metavar="N", help="Skip larger images.")] = 500_000_000,
    columns: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="ROLE=HEADING",
            help="The table's column for image, date, latitude or longitude.",
        ),
    ] = None,
    drop_features: Annotated[
        list[str] | None,
        Option("--drop-feature", metavar="NAME", help="Remove this feature; may be repeated."),
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Allow the removal of more than 5% of the images.")] = False,
    all_files: Annotated[
        bool, Option("--all-files", help="Forget the store's --include, --exclude and --files.")
    ] = False,
    cells: Annotated[
        str | None,
        Option(
            metavar="lean|full", help="full keeps the exact cells, in four times the space.  [default: lean]"
        ),
    ] = None,
    zones: Annotated[
        Path | None,
        Option(metavar="FILE|FOLDER", help="Your own figures: a CSV of boxes, or ALTO or PAGE files."),
    ] = None,
    close_ups: Annotated[
        bool | None,
        Option(
            "--close-ups/--no-close-ups",
            help="Index figures and large pictures more finely.  [default: unless --resolution is given]",
            show_default=False,
        ),
    ] = None,
    *,
    client: "veduta.Cluster",
) -> None:
    """Create a store from a folder of images, update it, or resume."""
    options = dict(locals())
    summary = veduta.index(**options, confirm=_ask if _at_terminal() else None, progress=True)
    tell_skipped(summary.skipped_files[:_LISTED])
    if summary.skipped > _LISTED:
        tell(f"And {summary.skipped - _LISTED:,} more, which `veduta info` lists.")
    _describe(summary)
    if "dino" not in summary.features:
        tell("`--features dino` adds a network, which finds figures, other viewpoints and turns.")


def _at_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@on_cluster
def hash_windows(
    store: flags.Store,
    shape: Annotated[
        list[str] | None,
        Option(
            metavar="WxH", help="A window's shape in cells; repeat for more.  [default: 12x12, 14x10, 10x14]"
        ),
    ] = None,
    *,
    client: "veduta.Cluster",
) -> None:
    """Build the codes that --miner hash needs, update them, or resume."""
    shapes = veduta.build_hashes(store, shape, client=client, progress=True)
    print(f"Hash codes: {', '.join(shapes)}")


@on_cluster
def verify(store: flags.Store, *, client: "veduta.Cluster") -> None:
    """Read every chunk, and name those that are missing or damaged."""
    found = veduta.verify(store, client=client, progress=True)
    for file, reason in found:
        print(printable(f"{file}: {reason}"))
    if found:
        raise veduta.StoreError(
            f"The store is damaged in {len(found):,} places. Run `veduta index` to rebuild those parts."
        )
    print("The store is whole.")


@on_cluster
def compact(
    store: flags.Store,
    grace: Annotated[
        float, Option(metavar="HOURS", help="On S3, how long unused parts stay for open searches.")
    ] = 24,
    cells: Annotated[
        str | None,
        Option(metavar="lean", help="Discard the exact cells, and free three quarters of the space."),
    ] = None,
    *,
    client: "veduta.Cluster",
) -> None:
    """Erase the images that have left, and reclaim the space of old models and unfinished runs."""
    done = veduta.compact(store, grace=grace, cells=cells, client=client, progress=True)
    print(f"The store took {done.before / 1e6:,.1f} MB, and now takes {done.after / 1e6:,.1f} MB.")
    if done.held:
        tell(f"Of that, {done.held / 1e6:,.1f} MB stay for searches that may be open, until a later run.")


def info(store: flags.Store, json: flags.Json = False) -> None:
    """Describe a store."""
    summary = veduta.info(store)
    if json:
        files = [{"image": name, "reason": reason} for name, reason in summary.skipped_files]
        facts = asdict(summary) | {"skipped_files": files, "passed_over": dict(summary.passed_over)}
        show_json({name: value for name, value in facts.items() if name not in ("changes", "notes")})
        return
    _describe(summary)
    for name, reason in summary.skipped_files:
        print(printable(f"Skipped {name}: {reason}"))


def _describe(summary: "veduta.Info") -> None:
    detail, side = summary.smallest_detail, summary.resolution
    print(f"Images:     {summary.images:,} indexed, {summary.skipped:,} skipped")
    if summary.unread:
        print("Not read:   " + ", ".join(f"{count:,} {kind}" for kind, count in summary.unread.items()))
    if summary.passed_over:
        kinds = ", ".join(f"{count:,} {name}" for name, count in summary.passed_over)
        print(
            printable(f"Passed over: wastebaskets, snapshots or previews ({kinds}). --include can name one.")
        )
    print(f"Features:   {', '.join(summary.features)}")
    if summary.close_ups:
        print(
            f"Resolution: {side} px, and finer in {summary.close_ups:,} close-ups. In figures and large "
            f"pictures, a search finds details down to {summary.smallest_share:.0%} of the long side."
        )
    else:
        print(
            f"Resolution: {side} px. A search finds details down to {detail} px of that: "
            f"{detail / side:.0%} of a photo's long side."
        )
    if summary.figures:
        print(f"Figures:    {summary.figures:,}, which `veduta figures` lists")
    cells = f"{summary.cells:,} {'lean' if summary.lean else 'exact'} cells"
    print(f"Store:      format {summary.format_version}, {cells} in {summary.shards:,} shards")
