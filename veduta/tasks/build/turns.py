"""Let only a few threads of the whole cluster fetch from one host at a time."""

from contextlib import nullcontext, suppress

from distributed import Semaphore, get_worker

from veduta.sources.listing import Turn

CONNECTIONS = 3


def host_turns() -> Turn:
    """Call this in a task. What it returns serves in any thread."""
    with suppress(ValueError):
        worker = get_worker()
        return lambda host: Semaphore(CONNECTIONS, f"veduta-{host}", worker.scheduler, worker.loop)
    return nullcontext
