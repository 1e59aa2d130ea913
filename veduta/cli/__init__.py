"""The `veduta` command."""

import atexit
import gc
import io
import sys
import warnings
from typing import Annotated

import typer

from veduta.cli import (
    discovering,
    evaluating,
    figures,
    findings,
    indexing,
    matching,
    motifs,
    searching,
    serving,
)
from veduta.cli.output import tell
from veduta.errors import VedutaError
from veduta.version import __version__

app = typer.Typer(
    help="Find a sketch, painting, old photo or map inside an image collection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"veduta {__version__}")
        raise typer.Exit


@app.callback()
def _veduta(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command()(searching.demo)
app.command()(indexing.index)
app.command()(searching.search)
app.command()(figures.figures)
app.command()(discovering.discover)
app.command()(findings.links)
app.command()(serving.serve)
app.command()(findings.publish)
app.command()(evaluating.evaluate)
app.command()(indexing.info)
app.command()(indexing.verify)
app.command()(indexing.compact)
app.command("hash")(indexing.hash_windows)
app.command()(matching.gram)
app.command()(matching.match)

classify = typer.Typer(help="Classify whole images by PFM.", no_args_is_help=True, rich_markup_mode=None)
classify.command()(matching.train)
classify.command()(matching.predict)
classify.command()(matching.evaluate)
app.add_typer(motifs.app, name="motifs")
app.add_typer(classify, name="classify")


def main() -> None:
    """Run a command. A failure that the user can put right is one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
    gc.set_threshold(100_000)  # looking for garbage among the libraries' objects costs a second
    atexit.register(gc.freeze)
    try:
        app(prog_name="veduta")
    except VedutaError as error:
        tell(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        tell(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(1)
