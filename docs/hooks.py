"""Write the parts of the manual that come from the code. MkDocs calls this for each page.

A page asks for a part with a line such as `<!-- generated: commands -->`.
"""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import typer

import veduta
from veduta.cli import app
from veduta.options import OPTIONS


def on_page_markdown(markdown: str, **_: Any) -> str:
    parts = {
        "changelog": lambda: [(Path(__file__).parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")],
        "commands": lambda: _commands("veduta", typer.main.get_command(app)),
        "options": _options,
        "served": lambda: [", ".join(f"`{name}`" for name in OPTIONS if OPTIONS[name].served) + "."],
        "veduta": lambda: _names(veduta),
        "veduta.pfm": lambda: _names(veduta.pfm),
    }
    return re.sub(r"^<!-- generated: (\S+) -->$", lambda m: "\n".join(parts[m[1]]()), markdown, flags=re.M)


def _names(package: ModuleType) -> Iterator[str]:
    for name in sorted(package.__all__, key=str.lower):
        if not name.startswith("_") and not isinstance(getattr(package, name), ModuleType):
            yield f"::: {package.__name__}.{name}\n"


def _options() -> Iterator[str]:
    rows = []
    for name, option in OPTIONS.items():
        allowed = ", ".join(f"`{choice}`" for choice in option.choices or ())
        if option.limits:
            allowed = "{:,} to {:,}".format(*option.limits)
        default = "" if option.default is None else f"`{option.default}`"
        rows.append((f"`{name}`", default, allowed, _plain(option.help)))
    yield from _table(("Option", "Default", "Allowed", "Meaning"), rows)


def _commands(name: str, command: Any) -> Iterator[str]:
    """Describe a command as its `--help` does, and then the commands under it."""
    context = command.context_class(command, info_name=name)
    yield f"## {name}\n\n{_plain(command.help or '')}\n"
    yield f"```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```\n"
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    if rows := [(_code(re.sub(r" <\w+>$", "", form)), _plain(text)) for form, text in records]:
        yield from _table(("Argument or flag", "Meaning"), rows)
    for word, below in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", below)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> Iterator[str]:
    for row in (header, ("---",) * len(header), *rows):
        yield f"| {' | '.join(row)} |"
    yield ""


def _plain(text: str) -> str:
    """Help as one line, in which only backticks are read as Markdown."""
    pieces = " ".join(text.split()).split("`")
    return "".join(_code(piece) if n % 2 else _escaped(piece) for n, piece in enumerate(pieces))


def _code(text: str) -> str:
    return f"<code>{_escaped(text)}</code>"


def _escaped(text: str) -> str:
    return re.sub(r"[][|*_]", lambda m: f"&#{ord(m[0])};", html.escape(text, quote=False))
