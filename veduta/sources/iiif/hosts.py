"""How fast each host is asked, how long its blocks are waited out, and when it is left alone."""

import logging
import re
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from veduta.errors import ImageError

RETRY_WAITS_SECONDS = (1, 2, 4)
BLOCK_WAITS_SECONDS = (1, 2, 4, 8, 15, 30, 60, 60, 60, 65, 310)
"""Together they outlast a block of five minutes, and the last outlasts one that each request starts anew."""
LONGEST_BLOCK_SECONDS = 900
ANNOUNCED_BLOCK_SECONDS = 15

CAREFUL_PAUSE_SECONDS = 1.1
"""Keeps within 10 requests in 10 seconds, which is the Library of Congress's limit."""
CAREFUL_HOSTS = re.compile(r"(.+\.)?loc\.gov(:\d+)?")
LONGEST_PAUSE_SECONDS = 30
PACE_LIFETIME_BLOCKS = 100
"""A pace is kept for this many times the length of the block that caused it."""

BRIEF_AFTER_FAILURES = 3
"""After this many addresses in a row have failed, each further one gets only one more try, at once."""
REST_AFTER_FAILURES = 10
"""After this many, a host that is silent or blocks us is left alone for a while."""
REST_SECONDS = 60

cluster_gate: ContextVar[AbstractContextManager | None] = ContextVar("cluster_gate", default=None)
"""In a worker, the lock that the whole cluster shares for the host that is being asked."""

_T = TypeVar("_T")


class Refused(ImageError):
    """This address will not be given, however often it is asked for."""


class Unavailable(ImageError):
    """Another try may succeed. The server may have asked for a wait, in seconds, before it."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Blocked(Unavailable):
    """The host has had too many requests."""


class Silent(Unavailable):
    """The host has let a request time out."""


class Pace(NamedTuple):
    """A `pause` in seconds before each request, which holds `until` a time in seconds since the epoch."""

    pause: float = 0
    until: float = 0


@dataclass
class Host:
    """What this process has learned of one server."""

    name: str
    pace: Pace = field(default_factory=Pace)
    _failures: int = 0
    _waited_in_vain: bool = False
    _rests_until: float = 0
    _gate: AbstractContextManager = field(default_factory=threading.Lock)

    @property
    def pause(self) -> float:
        learned = self.pace.pause if time.time() < self.pace.until else 0
        return max(learned, CAREFUL_PAUSE_SECONDS) if CAREFUL_HOSTS.fullmatch(self.name) else learned

    def adopt(self, pace: Pace) -> None:
        """Take this pace, unless a slower one holds."""
        current = [each for each in (self.pace, pace) if time.time() < each.until]
        self.pace = max(current, default=Pace())

    def wait_for_turn(self) -> None:
        """Call this before each request. Threads pause one after the other, so their requests are spaced."""
        if pause := self.pause:
            with cluster_gate.get() or self._gate:
                time.sleep(pause)

    def ask(self, request: Callable[[], _T]) -> _T:
        """Make a request, and repeat it while there is hope."""
        if (rest := self._rests_until - time.time()) > 0:
            raise Unavailable(f"{self.name} is silent or busy, and is left alone for {rest:,.0f} seconds")
        try:
            reply = self._with_retries(request)
        except Unavailable as failure:
            self._note(failure)
            raise
        except Refused:
            self._failures, self._waited_in_vain = 0, False
            raise
        self._failures, self._waited_in_vain = 0, False
        return reply

    def _with_retries(self, request: Callable[[], _T]) -> _T:
        retry_waits = iter(RETRY_WAITS_SECONDS if self._failures < BRIEF_AFTER_FAILURES else [0])
        block_waits = iter([] if self._waited_in_vain else BLOCK_WAITS_SECONDS)
        pause_before, blocked_seconds = self.pause, 0.0
        while True:
            try:
                return request()
            except Unavailable as failure:
                if failure.retry_after > LONGEST_BLOCK_SECONDS:
                    reason = f"the server asks for a wait of {failure.retry_after:,.0f} seconds"
                    raise type(failure)(reason, failure.retry_after) from None
                usual = next(block_waits if isinstance(failure, Blocked) else retry_waits, None)
                if usual is None:
                    raise
                wait = max(usual, failure.retry_after)
                if isinstance(failure, Blocked) or failure.retry_after:
                    if blocked_seconds + wait > LONGEST_BLOCK_SECONDS:
                        raise
                    if blocked_seconds < ANNOUNCED_BLOCK_SECONDS <= blocked_seconds + wait:
                        message = "%s allows no more requests for now. Waiting, which may take some minutes."
                        logging.getLogger(__name__).warning(message, self.name)
                    blocked_seconds += wait
                    self._slow_down(pause_before, blocked_seconds)
            time.sleep(wait)

    def _slow_down(self, pause_before: float, blocked_seconds: float) -> None:
        """The longer a block, the more is done to avoid the next. Each further block doubles the pause."""
        pause = max(2 * pause_before, min(blocked_seconds / 10, CAREFUL_PAUSE_SECONDS))
        pause = min(pause, blocked_seconds, LONGEST_PAUSE_SECONDS)
        self.adopt(Pace(pause, time.time() + PACE_LIFETIME_BLOCKS * blocked_seconds))

    def _note(self, failure: Unavailable) -> None:
        """An error that comes at once is cheap, and may be that of one address, so it brings no rest."""
        self._failures += 1
        self._waited_in_vain |= isinstance(failure, Blocked)
        if isinstance(failure, Blocked) and failure.retry_after > LONGEST_BLOCK_SECONDS:
            self._rests_until = time.time() + failure.retry_after
        elif isinstance(failure, Blocked | Silent) and self._failures >= REST_AFTER_FAILURES:
            self._rests_until = time.time() + REST_SECONDS


_hosts: dict[str, Host] = {}


def host_named(name: str) -> Host:
    return _hosts.setdefault(name, Host(name))
