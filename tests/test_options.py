"""Keywords, flags and the JSON API follow from one declaration."""

import subprocess
import sys

import pytest

import veduta
from veduta.options import OPTIONS
from veduta.web import requests


@pytest.mark.parametrize("command", ["search", "evaluate"])
def test_each_option_is_a_flag_with_its_default(run, command):
    shown = " ".join(run(command, "--help").out.split())
    assert all(f"--{name.replace('_', '-')} " in shown for name in OPTIONS)
    assert "give no negatives. [default: 40]" in shown


def test_the_server_takes_no_option_that_names_a_file_or_costs_without_limit():
    assert set(OPTIONS) - set(requests.Options.model_fields) >= {"negatives", "rounds", "miner", "paper"}
    assert requests.Options(rotations=8, features=["hog"], include="a").model_dump()["top"] == 20
    for refused in ({"rotations": 9}, {"rotations": "1,2"}, {"boxes": 11}, {"method": "best"}):
        with pytest.raises(ValueError, match=next(iter(refused))):
            requests.Options(**refused)


def test_version(run):
    assert run("--version").out == f"veduta {veduta.__version__}\n"


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, veduta.cli; print({'numpy', 'dask', 'pydantic', 'zarr'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
