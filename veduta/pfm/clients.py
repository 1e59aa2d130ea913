"""How an estimator keeps its Dask client when scikit-learn clones it, or sends it to another process."""

import copy
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import psutil
from distributed import Client
from sklearn.base import BaseEstimator

from veduta.cluster.connection import Where


class OnDask(BaseEstimator):
    """A client is shared between clones, and left out when the estimator is saved.

    One that is yet to be fitted, as those that go to joblib's processes are, takes the scheduler's address
    along. It uses that only while the process that gave it lives.
    """

    client: Where
    _lent: tuple[str, int, str, Any] | None = None

    def __sklearn_clone__(self) -> Self:
        settings = self.get_params(deep=False)
        clone = type(self)(client=settings.pop("client"), **copy.deepcopy(settings))
        if self._lent:
            clone._lent = self._lent
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if isinstance(client := state["client"], Client):
            state["client"] = None
            if client.scheduler and not client.scheduler.address.startswith("inproc"):
                state["_lent"] = socket.gethostname(), os.getpid(), client.scheduler.address, client.security
        if any(name.endswith("_") for name in state):
            state.pop("_lent", None)
        return state

    @contextmanager
    def _cluster(self) -> Iterator[Where]:
        host, lender, address, security = self._lent or ("", 0, "", None)
        if self.client is None and host == socket.gethostname() and psutil.pid_exists(lender):
            with Client(address, security=security, set_as_default=False) as client:
                yield client
        else:
            yield self.client
