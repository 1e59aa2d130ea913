"""The decorator overrides a private method of numba, so it may run only with a numba that has been tried."""

import tomllib
from pathlib import Path

import numba
from packaging.requirements import Requirement

from veduta.kernels import jit


def test_no_later_series_of_numba_is_admitted():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (admitted,) = (
        each.specifier for each in map(Requirement, project["dependencies"]) if each.name == "numba"
    )
    major, minor = numba.version_info.short
    assert numba.__version__ in admitted
    assert f"{major}.{minor + 1}" not in admitted


def test_numba_still_calls_the_override_that_seals_a_kernel(monkeypatch):
    sealed, seal = [], jit._SealedLibrary._optimize_final_module
    monkeypatch.setattr(jit._SealedLibrary, "_optimize_final_module", lambda self: sealed.append(seal(self)))
    assert numba.njit(lambda x: x + 1, pipeline_class=jit._Compiler)(1) == 2
    assert sealed
