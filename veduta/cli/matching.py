"""Commands of Probabilistic Feature Matching."""

import io
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import veduta
from veduta.cli import flags
from veduta.cli.clusters import on_cluster
from veduta.cli.output import check_targets, show_json, tell, tell_skipped
from veduta.results.files import write_file
from veduta.text import printable

Classes = Annotated[Path, Argument(metavar="FOLDER", help="Has a folder of images for each class.")]
Model = Annotated[str, Argument(metavar="MODEL.zarr", help="The saved classifier.")]
Constraint = Annotated[str, Option(metavar="both|x|y|none", help="PFM1, PFM2 (x or y) or PFM3.")]
Descriptor = Annotated[
    str | None,
    Option(metavar="sift|paper|dino", help="How an image becomes a set of features.  [default: dino]"),
]
Words = Annotated[int | None, Option(metavar="N", help="Words in the SIFT codebook.")]
Grid = Annotated[int | None, Option(metavar="N", help="Cells along each side of an image.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the codebook and the splits.")]
Candidates = Annotated[
    list[str] | None,
    Option("--c", metavar="C,...", help="Values to choose from.  [default: 0,0.01,0.1,1,5,inf]"),
]


@on_cluster
def gram(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The images of the rows.")],
    out: Annotated[str, Argument(metavar="OUT.zarr", help="Where the matrix goes.")],
    against: Annotated[
        Path | None, Option(metavar="FOLDER", help="The images of the columns.  [default: the same]")
    ] = None,
    c: Annotated[
        list[str] | None,
        Option("--c", metavar="C,...", help="From 0 to inf; a matrix for each.  [default: 5]"),
    ] = None,
    constraint: Constraint = "both",
    similarity: Annotated[
        str, Option(metavar="NAME", help="pfm, summation, max-selection or optimal-assignment.")
    ] = "pfm",
    descriptor: Descriptor = None,
    words: Words = None,
    grid: Grid = None,
    *,
    client: "veduta.Cluster",
) -> None:
    """Write the PFM similarity of each pair of images to Zarr, or resume."""
    cs = _numbers(c) or [5.0]
    options: dict[str, Any] = {"descriptor": descriptor, "words": words, "grid": grid, "client": client}
    options |= {"c": cs if len(cs) > 1 else cs[0], "constraint": constraint, "similarity": similarity}
    matrix = veduta.pfm.write_gram(folder, out, against, **options, progress=True)
    tell_skipped(matrix.attrs["skipped"])
    print(printable(f"Wrote a matrix of {' x '.join(f'{side:,}' for side in matrix.shape)} to {out}"))


def match(
    first: Annotated[Path, Argument(metavar="IMAGE")],
    second: Annotated[Path, Argument(metavar="OTHER")],
    out: Annotated[Path, Argument(metavar="OUT.png", help="Where the picture goes.")],
    c: Annotated[float, Option("--c", metavar="C", help="From 0, for one edge a cell, to inf.")] = 0.02,
    constraint: Constraint = "both",
    descriptor: Annotated[
        str, Option(metavar="sift|paper|dino", help="How an image becomes a set.")
    ] = "paper",
    grid: Grid = None,
    model: Annotated[str | None, Option(metavar="MODEL.zarr", help="Use this classifier's codebook.")] = None,
) -> None:
    """Draw the matching probabilities between two images."""
    from veduta.results.matching import is_drawing

    check_targets(out, inputs=(first, second), over_picture=is_drawing(out))
    if out.suffix.lower() != ".png":
        raise veduta.InputError(f"The picture is a PNG, so its name must end in .png, unlike {out}.")
    picture = veduta.pfm.draw_match(
        first, second, c=c, constraint=constraint, descriptor=descriptor, grid=grid, model=model
    )
    picture.save(buffer := io.BytesIO(), "PNG")
    write_file(out, buffer.getvalue(), over_picture=True)


@on_cluster
def train(
    folder: Classes,
    model: Model,
    c: Candidates = None,
    constraint: Constraint = "both",
    descriptor: Descriptor = None,
    words: Words = None,
    grid: Grid = None,
    seed: Seed = 0,
    *,
    client: "veduta.Cluster",
) -> None:
    """Learn to tell the classes apart, and save the classifier."""
    options: dict[str, Any] = locals() | {"c": _numbers(c)}
    done = veduta.pfm.train(**options, progress=True)
    tell_skipped(done.skipped)
    print(printable("Classes: " + ", ".join(f"{name} ({count:,})" for name, count in done.classes.items())))
    print(f"C = {done.c:g}, with a cross-validated accuracy of {done.accuracy:.1%}")


@on_cluster
def predict(
    model: Model,
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Files, or folders of them.")],
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here, and not to the output.")
    ] = None,
    json: flags.Json = False,
    *,
    client: "veduta.Cluster",
) -> None:
    """Give each image its class, and a score for every class."""
    check_targets(csv, inputs=tuple(images))
    found = veduta.pfm.predict(model, images, client=client, progress=True)
    tell_skipped(found.skipped)
    if csv or not json:
        found.write_csv(csv or sys.stdout)
    if json:
        rows = zip(found.images, found.labels, found.scores.tolist(), strict=True)
        show_json(
            [
                {"image": image, "class": label, "scores": dict(zip(found.classes, scores, strict=True))}
                for image, label, scores in rows
            ]
        )


@on_cluster
def evaluate(
    folder: Classes,
    protocol: Annotated[str, Option(metavar="thirds|graz01|graz02", help="How images are split.")] = "thirds",
    splits: Annotated[int, Option(metavar="N", help="Random splits to average.")] = 50,
    c: Candidates = None,
    descriptor: Descriptor = None,
    words: Words = None,
    grid: Grid = None,
    codebook_from: Annotated[
        Path | None, Option(metavar="FOLDER", help="Learn the codebook from other images.")
    ] = None,
    seed: Seed = 0,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report with charts.")] = None,
    json: flags.Json = False,
    *,
    client: "veduta.Cluster",
) -> None:
    """Measure the accuracy at the equal error rate, for PFM1, PFM2 and PFM3."""
    options: dict[str, Any] = locals() | {"c": _numbers(c)}
    del options["html"], options["json"]
    check_targets(html)
    found = veduta.pfm.evaluate(**options, progress=True)
    tell_skipped(found.skipped)
    for note in found.notes:
        tell(f"Note: {note}")
    if html:
        found.write_html(html)
    if json:
        show_json(found.to_dict())
        return
    for method, classes in found.trials.items():
        parts = [f"{name} {trials.accuracies.mean():.1%}" for name, trials in classes.items()]
        print(printable(f"{method}  mean {found.accuracy(method):.1%}  ({', '.join(parts)})"))


def _numbers(given: list[str] | None) -> list[float] | None:
    """`--c` may be repeated, or hold a list."""
    text = ",".join(given or ())
    words = [word.strip() for word in text.split(",")]
    if given and len(given) == 1 and re.fullmatch(r"\d+,\d+", text):
        first, second = words
        raise veduta.InputError(
            f"--c {text} is ambiguous. Write {first}.{second} for one value, or --c {first} --c {second}."
        )
    try:
        return list(map(float, words)) if given else None
    except ValueError:
        raise veduta.InputError(
            f"--c takes numbers from 0 to inf, with commas between, not {text!r}."
        ) from None
