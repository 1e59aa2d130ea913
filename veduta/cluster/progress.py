"""Wait for tasks and gather their results, with messages and progress bars."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from distributed import Client, Future, as_completed
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from veduta.text import printable


def say(message: str) -> None:
    Console(stderr=True).print(printable(message), markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar."""
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    if not shown:
        yield lambda steps: None
        return
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        yield partial(progress.advance, progress.add_task(title, total=total))


def follow(client: Client, title: str, sizes: Mapping[Future, int], shown: bool) -> list[Any]:
    """Return the results of tasks in order, each worth some steps of a bar. A failure cancels the rest."""
    with bar(title, sum(sizes.values()), shown and bool(sizes)) as advance:
        results = collect(client, sizes, advance)
    return [results[future] for future in sizes]


def collect(
    client: Client, sizes: Mapping[Future, int], advance: Callable[[int], None], *excused: type[Exception]
) -> dict[Future, Any]:
    """Return the result of each task, except those that fail in an `excused` way.

    A task is forgotten once its result is here. Otherwise Dask would run it again when its worker dies.
    """
    results = {}
    try:
        for future in as_completed(sizes, loop=client.loop):
            with suppress(*excused):
                results[future] = future.result()
                advance(sizes[future])
            future.release()
    finally:
        for future in sizes:
            future.release()
    return results
