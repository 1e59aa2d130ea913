"""A YAML or TOML file that describes a cluster, in the option names of the library that starts it."""

from __future__ import annotations

import importlib
import inspect
import signal
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

from dask import config
from distributed import Client
from ruamel.yaml import YAML, YAMLError

from veduta.errors import InputError, VedutaError

KINDS = "slurm", "kubernetes"
_SIZES = "scale", "adapt"


@dataclass(frozen=True)
class ClusterFile:
    """`options` go to the cluster's class, and `size` to its method `sizing`. `settings` are Dask's own.

    It has `tls` unless the file says `security: false`.
    """

    path: Path
    kind: str
    options: dict[str, Any]
    sizing: str
    size: dict[str, Any]
    settings: dict[str, Any]
    tls: bool

    @classmethod
    def read(cls, path: Path) -> ClusterFile:
        """Read and check a file. Nothing is started."""
        content = _parse(path)
        _check_names(path, "section", content, [*KINDS, *_SIZES, "config"])
        kinds, sizings = ([name for name in names if name in content] for names in (KINDS, _SIZES))
        if len(kinds) != 1 or len(sizings) != 1:
            raise InputError(f"{path} needs one of slurm and kubernetes, and one of scale and adapt.")
        sections = [content.get(name) or {} for name in (*kinds, *sizings, "config")]
        if not all(isinstance(section, dict) for section in sections) or not sections[1]:
            raise InputError(f"In {path}, each section holds options with values, as in `scale: {{n: 4}}`.")
        options, size = ({str(k).replace("-", "_"): v for k, v in part.items()} for part in sections[:2])
        if not isinstance(tls := options.pop("security", True), bool):
            raise InputError(f"In {path}, `security` must be true or false, not {tls!r}.")
        file = cls(path, kinds[0], options, sizings[0], size, sections[2], tls)
        file._check()
        return file

    @contextmanager
    def start(self) -> Iterator[Client]:
        with (
            config.set(_dotted(self.settings)),
            self._launcher().start(self.options, self.tls, self._resize, self._refusing) as client,
        ):
            yield client

    def _resize(self, cluster: Any) -> None:
        with self._refusing():
            getattr(cluster, self.sizing)(**self.size)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise VedutaError(f"The cluster of {self.path} cannot be started: {reason}.") from error

    def _launcher(self) -> ModuleType:
        """The module beside this one that starts a cluster of this kind."""
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            launcher = importlib.import_module(f"veduta.cluster.{self.kind}")
        except ImportError as error:
            raise InputError(f"{self.path} needs Veduta's extra `{self.kind}`: {error}.") from error
        if signal.getsignal(signal.SIGINT) is not on_interrupt:  # dask-jobqueue makes Ctrl-C exit with 0
            signal.signal(signal.SIGINT, on_interrupt)
        return launcher

    def _check(self) -> None:
        classes = self._launcher().CLASSES
        _check_names(
            self.path, f"{self.kind} option", self.options, [*_keywords(classes, "__init__"), "security"]
        )
        sizes = _keywords(classes[:1], self.sizing, inherited=self.kind == "slurm")
        if self.kind == "slurm" and self.sizing == "adapt":
            sizes += ["interval", "wait_count", "target_duration"]
        _check_names(self.path, f"{self.sizing} option", self.size, sizes)
        for name, value in self.size.items():
            counts = name.split("_")[-1] in ("n", "jobs", "cores", "minimum", "maximum")
            if counts and (type(value) is not int or value < (0 if name.startswith("minimum") else 1)):
                raise InputError(
                    f"In {self.path}, `{name}` must be a count of workers or jobs, not {value!r}."
                )


def _parse(path: Path) -> dict[str, Any]:
    """The YAML is of version 1.2. In 1.1, a wall time of 12:00:00 is the number 43200."""
    if path.suffix.lower() not in (".yaml", ".yml", ".toml"):
        raise InputError(f"A cluster file's name ends in .yaml, .yml or .toml, unlike {path}.")
    try:
        if path.suffix.lower() == ".toml":
            content = tomllib.loads(path.read_text("utf-8-sig"))
        else:
            content = YAML(typ="safe", pure=True).load(path)
    except OSError as error:
        raise InputError(f"Cannot read the cluster file {path}: {error.strerror}.") from error
    except (ValueError, YAMLError) as error:
        raise InputError(f"Cannot read the cluster file {path}: {' '.join(str(error).split())}") from error
    return content if isinstance(content, dict) else {}


def _keywords(classes: list[type], method: str, inherited: bool = True) -> list[str]:
    owners = [
        base for kind in classes for base in kind.__mro__[: 3 if inherited else 1] if method in vars(base)
    ]
    parameters = [
        p for owner in owners for p in inspect.signature(getattr(owner, method)).parameters.values()
    ]
    return [
        p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name != "self"
    ]


def _check_names(path: Path, what: str, given: dict[str, Any], known: list[str]) -> None:
    for name in given:
        if name not in known:
            near = get_close_matches(str(name), known, 1)
            hint = f"Did you mean `{near[0]}`?" if near else f"There are: {', '.join(sorted(set(known)))}."
            raise InputError(f"In {path}, there is no {what} `{name}`. {hint}")


def _dotted(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Given a nested value, `dask.config.set` would drop its neighbours."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat
