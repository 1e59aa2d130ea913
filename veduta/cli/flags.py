"""Arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

from typer import Argument, Option

Store = Annotated[str, Argument(metavar="STORE", help="The Zarr store: a folder, or s3://BUCKET/PATH.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Include = Annotated[list[str] | None, Option(metavar="PATTERN", help="Only these paths; may be repeated.")]
Exclude = Annotated[list[str] | None, Option(metavar="PATTERN", help="Not these paths; may be repeated.")]

Folder = Annotated[
    str | None,
    Option("--folder", metavar="FOLDER", help="The indexed images, for crops sharper than the thumbnails."),
]
ImageUrl = Annotated[
    str | None,
    Option(metavar="PATTERN", help="The annotations' targets, with {image}, {stem}, {page} or {COLUMN}."),
]

SHAPING: dict[str, Any] = {
    "method": Annotated[
        str | None, Option(metavar="mkl|concat|whitened", help="How the template is learned.  [default: mkl]")
    ],
    "features": Annotated[
        str | None, Option(metavar="hog,...", help="Which of the store's features to use.  [default: all]")
    ],
    "miner": Annotated[
        str | None, Option(metavar="codes|exact|hash", help="How windows are found.  [default: codes]")
    ],
    "rounds": Annotated[int | None, Option(metavar="N", help="Rounds of mining at most.  [default: 2]")],
    "keep_out": Annotated[
        int | None, Option(metavar="N", help="Likely matches that give no negatives.  [default: 40]")
    ],
    "expand": Annotated[
        int | None, Option(metavar="N", help="Best matches to blend into the template.  [default: 20]")
    ],
    "negatives": Annotated[
        str | None, Option(metavar="STORE", help="Mine negatives from this store instead.")
    ],
    "rerank": Annotated[
        str | None,
        Option(metavar="pfm|none", help="Score the best again, with parts that move.  [default: none]"),
    ],
    "mirror": Annotated[bool, Option("--mirror", help="Also look for the query's mirror image.")],
    "rotations": Annotated[
        str | None,
        Option(
            metavar="N|DEG,...", help="Also look for the query turned: to N even angles, or by these degrees."
        ),
    ],
    "paper": Annotated[
        bool, Option("--paper", help="The paper's settings: raw kernels, every image mined, ten rounds.")
    ],
}


def extend(wrapper: Callable[..., None], added: dict[str, Any], hidden: str) -> Callable[..., None]:
    """Show Typer a wrapped command with more flags, and without the argument that they are gathered into."""
    own = [p for p in inspect.signature(wrapper).parameters.values() if p.name != hidden]
    for name, kind in added.items():
        default = False if get_args(kind)[0] is bool else None
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    wrapper.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return wrapper
