"""The options of a search, declared once. Keywords, flags, the JSON API and the manual follow from this."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, Any, TypedDict, get_args

from veduta.errors import InputError, check_choice, check_count


@dataclass(frozen=True)
class Option:
    """`placeholder` stands for the flag's value, which has the type `kind` and perhaps `repeats`.

    `paper` is the default under the paper's settings. An option that `trains` shapes what is learned, and
    one that `filters` chooses images. The JSON API takes those that are `served`, up to `most_served`.
    """

    help: str
    placeholder: str = ""
    default: Any = None
    paper: Any = None
    limits: tuple[int, int] | None = None
    choices: tuple[str, ...] = ()
    repeats: bool = False
    trains: bool = False
    filters: bool = False
    served: bool = True
    most_served: int | None = None
    kind: type = str

    def check(self, name: str, value: object) -> None:
        if self.limits:
            check_count(name, value, *self.limits)
        elif self.choices:
            check_choice(name, value, self.choices)
        elif self.kind is float and (not isinstance(value, Real) or math.isnan(value)):
            raise InputError(f"`{name}` must be a number, not {value!r}.")


# fmt: off
class Options(TypedDict, total=False):
    """The keywords of `Collection.search`, which are also the flags of `veduta search`. None is a default."""

    top: Annotated[int | None, Option(
        "How many images to return.", "N", 20, limits=(1, 100_000), most_served=200)]
    boxes: Annotated[int | None, Option(
        "How many boxes an image may have.", "N", 1, limits=(1, 100), most_served=10)]
    min_score: Annotated[float | None, Option("Leave out the matches that score less.", "S")]
    sort: Annotated[str | None, Option(
        "List the matches best first, or earliest first.", default="score", choices=("score", "date"))]
    intent: Annotated[str | None, Option(
        "What is sought: the same thing, a kind of object, or what a free-hand sketch shows. By default it "
        "is guessed.", choices=("same", "kind", "sketch"), trains=True)]
    mirror: Annotated[bool | None, Option(
        "Always search for the query's mirror image too, or never. By default a quick look decides.",
        paper=False, trains=True)]
    rotations: Annotated[str | int | Sequence[float] | None, Option(
        "Also look for the query turned: to N even angles, up to 36, or by these degrees clockwise.",
        "N|DEG,...", 1, trains=True, most_served=8)]
    include: Annotated[str | Sequence[str] | None, Option(
        "Search only the images whose paths fit this.", "PATTERN", repeats=True, filters=True)]
    exclude: Annotated[str | Sequence[str] | None, Option(
        "Leave out the images whose paths fit this.", "PATTERN", repeats=True, filters=True)]
    date: Annotated[str | int | Sequence[Any] | None, Option(
        "Search only the images whose dates overlap a year, month or day, or a span such as 1900..1914.",
        "FROM..TO", filters=True)]
    where: Annotated[str | Sequence[str] | Mapping[str, Any] | None, Option(
        "Search only the images with this in their metadata, or with COLUMN~TEXT those whose cell contains "
        "a text. Of several values for one column, any will do.",
        "COLUMN=VALUE", repeats=True, filters=True)]
    near: Annotated[str | Sequence[float | str] | None, Option(
        "Search only the images from near a place, as in 45.43,12.34,30mi. In a tuple, the unit is km.",
        "LAT,LON,DISTANCE", filters=True)]
    exclude_source: Annotated[bool, Option("Leave out the query's picture and its copies.", default=False)]
    all_copies: Annotated[bool, Option("List each copy of a picture as a match of its own.", default=False)]
    method: Annotated[str | None, Option(
        "mkl learns the features' weights, concat keeps them equal, and whitened is one untrained pass.",
        default="mkl", choices=("mkl", "concat", "whitened"), trains=True)]
    features: Annotated[str | Sequence[str] | None, Option(
        "Which of the store's features to use. By default all.", "hog,...", trains=True)]
    miner: Annotated[str | None, Option(
        "codes scans short codes and rescores the best windows, exact scores every window, and hash ranks "
        "exactly but mines by the paper's hashing, after `veduta hash`.",
        default="codes", paper="exact", choices=("codes", "exact", "hash"), served=False)]
    rounds: Annotated[int | None, Option(
        "How many rounds of mining there may be. Beside a network, one is the default.",
        "N", 2, 10, (0, 30), trains=True, served=False)]
    c: Annotated[float | None, Option(
        "The C of the learner's SVM. A small one averages many negatives, so true matches among them do "
        "little harm.", "C", 0.01, 1.0, trains=True, served=False)]
    keep_out: Annotated[int | None, Option(
        "How many of the first ranking's images give no negatives.",
        "N", 40, 0, (0, 100_000), trains=True, served=False)]
    expand: Annotated[int | None, Option(
        "How many of the best matches may become further examples.", "N", 20, 0, (0, 1000), served=False)]
    negatives: Annotated[str | os.PathLike[str] | None, Option(
        "Mine negatives from this store instead.", "STORE", trains=True, served=False)]
    rerank: Annotated[str | None, Option(
        "pfm scores the best matches again, with parts that may move.",
        default="none", choices=("none", "pfm"), served=False)]
    geometry: Annotated[str | None, Option(
        "verify looks for the query in any pose, and fits a transform to the best matches.",
        default="verify", paper="none", choices=("verify", "none"), trains=True)]
    paper: Annotated[bool, Option(
        "Use the paper's settings: raw kernels, every image mined, ten rounds, and no mirror image, "
        "expansion, geometry or backbone.",
        default=False, trains=True, served=False)]
# fmt: on


OPTIONS: dict[str, Option] = {
    name: replace(option, kind=(*get_args(types), types)[0])
    for name, hint in Options.__annotations__.items()
    for types, option in [get_args(hint)]
}
