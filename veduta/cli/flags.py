"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from veduta.errors import InputError
from veduta.options import OPTIONS

Store = Annotated[str, Argument(metavar="STORE", help="The Zarr store: a folder, or s3://BUCKET/PATH.")]
Also = Annotated[list[str] | None, Option(metavar="STORE", help="Another store; may be repeated.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Include = Annotated[list[str] | None, Option(metavar="PATTERN", help="Only these paths; may be repeated.")]
Exclude = Annotated[list[str] | None, Option(metavar="PATTERN", help="Not these paths; may be repeated.")]

Folder = Annotated[
    str | None,
    Option("--folder", metavar="FOLDER", help="The indexed images, for crops sharper than the thumbnails."),
]
Project = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where work is kept. By default NAME.veduta, beside the store."),
]
Work = Annotated[
    str | None, Option(metavar="FOLDER", help="Where the pairs are kept.  [default: STORE/discovery]")
]
Tiles = Annotated[
    str | None, Option(metavar="URL", help="A tile server for maps, with {z}, {x} and {y}. By default none.")
]
ImageUrl = Annotated[
    str | None,
    Option(metavar="PATTERN", help="The annotations' targets, with {image}, {stem}, {page} or {COLUMN}."),
]


def box(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise InputError(f"--box takes four numbers, X,Y,WIDTH,HEIGHT, not {text!r}.") from None
    return [x, y, width, height]


def with_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each of some options of a search, in place of its argument `options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            options = {name: given.pop(name) for name in names}
            command(**given, options=options)

        return extend(run, {name: _flag(name) for name in names}, "options")

    return decorate


def _flag(name: str) -> Any:
    option, flag = OPTIONS[name], f"--{name.replace('_', '-')}"
    if option.kind is bool and option.default is None:
        return Annotated[bool | None, Option(f"{flag}/--no-{flag[2:]}", help=option.help, show_default=False)]
    if option.kind is bool:
        return Annotated[bool, Option(flag, help=option.help)]
    kind: Any = list[str] if option.repeats else option.kind
    text = f"{option.help} May be repeated." if option.repeats else option.help
    text += "" if option.default is None else f"  [default: {option.default}]"
    return Annotated[
        kind | None, Option(flag, metavar=option.placeholder or "|".join(option.choices), help=text)
    ]


def extend(wrapper: Callable[..., None], added: dict[str, Any], hidden: str) -> Callable[..., None]:
    """Show Typer a wrapped command with more flags, and without the argument that they are gathered into."""
    parameters = [p for p in inspect.signature(wrapper).parameters.values() if p.name != hidden]
    for name, kind in added.items():
        default = False if get_args(kind)[0] is bool else None
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
