"""Arguments and flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

Store = Annotated[str, Argument(metavar="STORE", help="The Zarr store: a folder, or s3://BUCKET/PATH.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Include = Annotated[list[str] | None, Option(metavar="PATTERN", help="Only these paths; may be repeated.")]
Exclude = Annotated[list[str] | None, Option(metavar="PATTERN", help="Not these paths; may be repeated.")]

Method = Annotated[
    str | None, Option(metavar="mkl|concat|whitened", help="How the template is learned.  [default: mkl]")
]
Features = Annotated[
    str | None, Option(metavar="hog,...", help="Which of the store's features to use.  [default: all]")
]
Miner = Annotated[
    str | None, Option(metavar="codes|exact|hash", help="How windows are found.  [default: codes]")
]
Rounds = Annotated[int | None, Option(metavar="N", help="Rounds of mining at most.  [default: 2]")]
KeepOut = Annotated[
    int | None, Option(metavar="N", help="Likely matches that give no negatives.  [default: 40]")
]
Expand = Annotated[
    int | None, Option(metavar="N", help="Best matches to blend into the template.  [default: 20]")
]
Negatives = Annotated[str | None, Option(metavar="STORE", help="Mine negatives from this store instead.")]
Rerank = Annotated[
    str | None,
    Option(metavar="pfm|none", help="Score the best again, with parts that move.  [default: none]"),
]
Mirror = Annotated[bool, Option("--mirror", help="Also look for the query's mirror image.")]
Rotations = Annotated[
    str | None,
    Option(
        metavar="N|DEG,...", help="Also look for the query turned: to N even angles, or by these degrees."
    ),
]
Paper = Annotated[
    bool, Option("--paper", help="The paper's settings: raw kernels, every image mined, ten rounds.")
]
