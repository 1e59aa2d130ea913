"""What is asked of SLURM, whose commands are scripts here. Its jobs wait for ever, on the cluster `east`."""

import shlex
import stat
from pathlib import Path

import pytest
from services import wait_until

from veduta.cluster.cluster_file import ClusterFile
from veduta.errors import VedutaError

pytestmark = pytest.mark.slow

COMMANDS = {
    "sbatch": '[ "$1" = --test-only ] && exit; cp "$1" job; echo Submitted batch job 7 on cluster east',
    "squeue": 'case "$*" in *--clusters=east*) echo CLUSTER: east; echo 7;; esac',
    "scancel": "",
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    (folder := tmp_path / "my work").mkdir()
    for name, script in COMMANDS.items():
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@" >> calls\n{script}\n')
        (folder / name).chmod(0o755)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    for name in ("LOOK_SECONDS", "SQUEUE_SECONDS", "STRAGGLER_SECONDS"):
        monkeypatch.setattr(f"veduta.cluster.slurm.{name}", 0.05)

    def start(option=""):
        options = "cores: 1, memory: 1GB, scheduler_options: {host: 127.0.0.1, dashboard: false}"
        Path("c.yaml").write_text(f"slurm: {{{options}, {option}}}\nscale: {{jobs: 1}}")
        return ClusterFile.read(Path("c.yaml")).start()

    return start


def calls(command):
    return [line for line in Path("calls").read_text().splitlines() if line.startswith(command)]


def test_jobs_are_sought_and_cancelled_on_the_cluster_that_took_them(start):
    with start("job_extra_directives: [-M east]"):
        wait_until(lambda: len(calls("squeue")) > 3, 20)
    assert len(calls("sbatch /")) == 1
    assert set(calls("scancel")) == {"scancel --clusters=east 7"}


def test_a_file_that_says_nothing_gets_tls_with_private_keys_that_are_deleted(start):
    with start() as client:
        assert client.scheduler.address.startswith("tls://")
        assert client.dashboard_link.startswith("http://127.0.0.1:")
        assert "?token=" in client.dashboard_link
        words = wait_until(lambda: Path("job").exists() and shlex.split(Path("job").read_text()))
        key = Path(words[words.index("--tls-key") + 1])
        assert (key.parent.parent, stat.S_IMODE(key.stat().st_mode)) == (Path.cwd(), 0o600)
    assert not key.parent.exists()


def test_only_the_file_turns_tls_off(start):
    with start("security: false") as client:
        assert client.scheduler.address.startswith("tcp://")
    with pytest.raises(VedutaError, match="security: false"), start("protocol: 'tcp://'"):
        pass
