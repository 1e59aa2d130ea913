"""The `veduta` command."""

import io
import sys

import typer

from veduta.cli import indexing, searching
from veduta.cli.output import tell
from veduta.errors import VedutaError

app = typer.Typer(
    help="Find a sketch, painting, old photo or map inside an image collection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (searching.demo, indexing.index, searching.search, searching.evaluate, indexing.info):
    app.command()(command)
app.command("hash")(indexing.hash_windows)


def main() -> None:
    """Run a command. A failure that the user can put right is one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="veduta")
    except VedutaError as error:
        tell(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        tell(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(1)
