"""Reading a cluster file, and what is handed to the library that starts it."""

from pathlib import Path

import pytest

import veduta
from veduta.cluster.cluster_file import ClusterFile

YAML = "slurm:\n  cores: 2\n  memory: 4GB\n  queue: no\n  walltime: 12:00:00\nscale: {jobs: 3}\n"
TOML = '[slurm]\ncores = 2\nmemory = "4GB"\nqueue = "no"\nwalltime = 12:00:00\n[scale]\njobs = 3\n'


@pytest.fixture(autouse=True)
def _libraries():
    pytest.importorskip("dask_jobqueue")


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.yaml", YAML, "utf-8"),
        ("a.YML", YAML.replace("\n", "\r\n"), "utf-8-sig"),
        ("a.yaml", YAML, "utf-16"),
        ("a.toml", TOML.replace("\n", "\r\n"), "utf-8-sig"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    (path := tmp_path / name).write_bytes(text.encode(encoding))
    file = ClusterFile.read(path)
    assert (file.kind, file.sizing, file.size) == ("slurm", "scale", {"jobs": 3})
    assert list(map(str, file.options.values())) == ["2", "4GB", "no", "12:00:00"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs one of slurm and kubernetes"),
        (YAML + "adapt: {maximum: 2}", "one of scale and adapt"),
        (YAML.replace("scale", "scael"), "Did you mean `scale`"),
        (YAML.replace("walltime", "wall_time"), "Did you mean `walltime`"),
        (YAML.replace("jobs: 3", "workers: 3"), "no scale option `workers`"),
        (YAML.replace("jobs: 3", "jobs: 0"), "`jobs` must be a count"),
        (YAML.replace("{jobs: 3}", "3"), "options with values"),
        (YAML.replace("queue", "security"), "`security` must be true or false"),
        (YAML.replace("queue", "cores"), "duplicate key"),
        (YAML.replace("  queue", "\tqueue"), "line 4"),
        ("slurm: !!python/object/apply:os.getpid []", "Cannot read"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tmp_path, run, small, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    run("verify", small.store, "--cluster", tmp_path / "c.yaml").refused("c.yaml", cause)


def test_other_refusals(tmp_path, run, small):
    (file := tmp_path / "c.yaml").write_text(YAML)
    run("verify", small.store, "--cluster", tmp_path / "absent.yaml").refused("No such file")
    run("verify", small.store, "--cluster", "c.json").refused(".toml")
    run("verify", small.store, "--cluster", file, "--workers", 2).refused("not both")
    run("verify", small.store, "--cluster", file, "--performance-report", file).refused("also reads")


@pytest.mark.slow
def test_a_kubernetes_cluster_without_tls_is_made_sized_and_closed(client, monkeypatch, tmp_path):
    """No pod can run here, so a stand-in with KubeCluster's signatures leads to the tests' own scheduler."""
    pytest.importorskip("dask_kubernetes.operator")
    sample, calls = (Path(__file__).parents[2] / "deploy/kubernetes/cluster.yaml").read_text(), []
    (tmp_path / "c.yaml").write_text(sample.replace("\nkubernetes:\n", "\nkubernetes:\n  security: false\n"))
    cluster = veduta.Cluster(tmp_path / "c.yaml")

    class StandIn:
        scheduler_address = client.scheduler.address

        def __init__(self, **options):
            calls.append(options["n_workers"])

        def adapt(self, minimum, maximum):
            calls.append((minimum, maximum))

        def __enter__(self):
            return self

        def __exit__(self, *_):
            calls.append("closed")

    monkeypatch.setattr("veduta.cluster.kubernetes.KubeCluster", StandIn)
    monkeypatch.setattr(
        "veduta.cluster.kubernetes.Client", lambda made, **_: type(client)(made.scheduler_address, **_)
    )

    def interrupted():
        with cluster as started:
            calls.append(started.submit(abs, -5).result())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert calls == [2, (2, 16), 5, "closed"]
