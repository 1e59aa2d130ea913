"""The flags that say where a command computes."""

import functools
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import veduta
from veduta.cli import flags
from veduta.cli.output import check_targets

_FLAGS: dict[str, Any] = {
    "scheduler": Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler's cluster.")],
    "workers": Annotated[
        int | None, Option(metavar="N", help="Local threads or processes.  [default: one a core]")
    ],
    "cluster": Annotated[
        Path | None, Option(metavar="FILE", help="Start the SLURM or Kubernetes cluster that this describes.")
    ],
    "performance_report": Annotated[
        Path | None, Option(metavar="FILE", help="Write Dask's performance report, a web page.")
    ],
}


def on_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those flags in place of its argument `client`.

    SLURM and Kubernetes stop a job with SIGTERM, which then shuts the cluster down as Ctrl-C does.
    """

    @functools.wraps(command)
    def run(**given: Any) -> None:
        scheduler, workers, file, report = map(given.pop, _FLAGS)
        check_targets(report, inputs=(file, *(value for value in given.values() if isinstance(value, Path))))
        client = veduta.Cluster(file, scheduler=scheduler, workers=workers, report=report)
        with ExitStack() as stack:
            if file or report:
                before = signal.signal(signal.SIGTERM, signal.default_int_handler)
                stack.callback(signal.signal, signal.SIGTERM, before)
            command(**given, client=client)

    return flags.extend(run, _FLAGS, "client")
