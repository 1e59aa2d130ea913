"""deploy/kubernetes against a real API server, with the containers' commands run as local processes."""

import base64
import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import services
from ruamel.yaml import YAML
from services import call

import veduta

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy/kubernetes"
S3 = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "a=b c",
    "AWS_SESSION_TOKEN": "token",
    "AWS_DEFAULT_REGION": "eu-west-1",
    "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:8333/",
}


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    """The operator's own functions, which turn its resources into pods, and a server that knows them."""
    controller = pytest.importorskip("dask_kubernetes.operator.controller.controller")
    definitions = Path(controller.__file__).parents[1] / "deployment/helm/dask-kubernetes-operator/crds"
    with services.kubernetes(tmp_path_factory.mktemp("kubernetes")):
        call("kubectl", "create", "--filename", definitions)
        established = ["kubectl", "wait", "--for=condition=Established", "crd", "--all"]
        services.wait_until(lambda: not subprocess.run(established, capture_output=True).returncode)
        env = {k: v for k, v in os.environ.items() if "AWS" not in k} | S3 | {"AWS_PROFILE": "mine"}
        call(DEPLOY / "make-secrets.sh", env=env)
        call(DEPLOY / "make-secrets.sh", "default", env=env)
        yield controller


def build(name):
    return {
        item["kind"]: item for item in YAML(typ="safe").load_all(call("kustomize", "build", DEPLOY / name))
    }


def dry_run(*items, namespace="veduta"):
    flags = "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--namespace", namespace
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    return call("kubectl", "apply", *flags, "--filename", "-", input=listed).splitlines()


def made_by(operator, resource):
    """The service and the pods that the operator makes of a DaskCluster or a DaskJob."""
    name, spec = resource["metadata"]["name"], resource["spec"]
    cluster = spec["cluster"]["spec"] if "job" in spec else spec
    deployments = [
        operator.build_scheduler_deployment_spec(name, cluster["scheduler"]["spec"], {}, {}),
        operator.build_worker_deployment_spec(name, "veduta", name, "0", cluster["worker"]["spec"], {}, {}),
    ]
    pods = [{"apiVersion": "v1", "kind": "Pod", **each["spec"]["template"]} for each in deployments]
    if "job" in spec:
        pods.append(operator.build_job_pod_spec(name, name, "veduta", spec["job"]["spec"], {}, {}))
    return operator.build_scheduler_service_spec(name, cluster["scheduler"]["service"], {}, {}), pods


@pytest.mark.parametrize(("name", "kind"), [("cluster", "DaskCluster"), ("index", "DaskJob")])
def test_manifests_and_their_pods_pass_a_dry_run_in_a_restricted_namespace(operator, name, kind):
    items = build(name)
    service, pods = made_by(operator, items[kind])
    assert len(dry_run(*items.values(), service, *pods)) == len(items) + 1 + len(pods)
    assert ("DaskAutoscaler" in items, "DaskCluster" in items) == (name == "cluster",) * 2
    assert service["spec"]["type"] == "ClusterIP"
    assert service["spec"]["selector"].items() <= pods[0]["metadata"]["labels"].items()
    for container in (each for pod in pods for each in pod["spec"]["containers"]):
        assert container["image"] == f"veduta:{veduta.__version__}"
        assert set(container["resources"]["limits"]) == {"cpu", "memory"}
    pods[1]["spec"]["securityContext"]["runAsUser"] = 0
    with pytest.raises(AssertionError, match="PodSecurity"):
        dry_run(pods[1])


def resource_of(path, monkeypatch):
    """What `KubeCluster` sends to the server when it is started from a file. No operator answers."""
    from dask_kubernetes.operator import KubeCluster

    async def give_up(cluster):
        cluster.shutdown_on_close = False  # or it would be looked for at exit, when the server is gone
        raise RuntimeError(cluster.name)

    monkeypatch.setattr(KubeCluster, "_wait_for_controller", give_up)
    with pytest.raises(veduta.VedutaError, match="cannot be started") as refusal, veduta.Cluster(path):
        pass
    return json.loads(call("kubectl", "get", "daskcluster", str(refusal.value.__cause__), "--output", "json"))


@pytest.mark.parametrize("short", [False, True])
def test_a_cluster_files_pods_are_valid_and_their_commands_exist(operator, monkeypatch, tmp_path, short):
    (tmp_path / "c.yaml").write_text("kubernetes: {image: veduta}\nscale: {n: 1}")
    pods = made_by(
        operator, resource_of(tmp_path / "c.yaml" if short else DEPLOY / "cluster.yaml", monkeypatch)
    )[1]
    assert len(dry_run(*pods, namespace="default")) == 2
    assert "keys" not in call("kubectl", "get", "secrets", "--output=name")
    containers = [pod["spec"]["containers"][0] for pod in pods]
    assert [each["args"][:2] for each in containers] == [["dask", "scheduler"], ["dask", "worker"]]
    if not short:
        for each in containers:
            call(*each["args"], "--help", env={"PATH": str(Path(sys.executable).parent)})
        keys = {e["name"]: e["valueFrom"]["secretKeyRef"]["key"] for e in each["env"] if "valueFrom" in e}
        assert {name: secret("veduta-s3", "default")[keys[name]] for name in S3} == S3


def test_a_cluster_file_runs_over_tls_with_keys_in_a_secret_that_is_removed(operator, monkeypatch, tmp_path):
    """The test stands in for the operator and the kubelet, and runs the pods' commands as local processes."""
    from dask_kubernetes.operator import KubeCluster, networking

    (tmp_path / "c.yaml").write_text("kubernetes: {name: run, image: veduta, quiet: true}\nscale: {n: 1}")
    port, dashboard = services.free_ports(2)
    flags = (
        ["--port", port, "--dashboard-address", f"127.0.0.1:{dashboard}"],
        ["--no-nanny", "--no-dashboard"],
    )

    async def run_pods(_):
        resource = json.loads(call("kubectl", "get", "daskcluster", "run", "--output", "json"))
        for pod, more in zip(made_by(operator, resource)[1], flags, strict=True):
            (container,), (volume,) = pod["spec"]["containers"], pod["spec"]["volumes"]
            for name, content in secret(volume["secret"]["secretName"], "default").items():
                (tmp_path / name).write_text(content)
            env = {"PATH": str(Path(sys.executable).parent)}
            for entry in container["env"]:
                value = entry["value"].replace(container["volumeMounts"][0]["mountPath"], str(tmp_path))
                env[entry["name"]] = value.replace("run-scheduler:8786", f"127.0.0.1:{port}")
            command = [{"8788": "127.0.0.1:0"}.get(word, word) for word in container["args"]]
            command += ["--host", "127.0.0.1", *more]
            pods.enter_context(services.running(tmp_path / "log", *command, env=env, cwd=tmp_path))

    async def address(*_, port_name="tcp-comm", **__):
        return f"tcp://127.0.0.1:{port if port_name == 'tcp-comm' else dashboard}"

    monkeypatch.setattr(KubeCluster, "_wait_for_controller", run_pods)
    monkeypatch.setattr(KubeCluster, "_get_scheduler_address", address)
    monkeypatch.setattr(KubeCluster, "scale", lambda self, n: None)
    monkeypatch.setattr(networking, "get_scheduler_address", address)
    monkeypatch.setattr(networking, "wait_for_scheduler", address)
    monkeypatch.setattr("veduta.cluster.kubernetes.wait_for_service", address)
    with ExitStack() as pods, veduta.Cluster(tmp_path / "c.yaml") as client:
        assert [worker[:6] for worker in (client.scheduler.address, *client.nthreads())] == ["tls://"] * 2
        assert client.submit(abs, -3).result() == 3
        assert "workers" in json.loads(fetch(dashboard, "/api/v1/adaptive_target"))
        owner = "--output=jsonpath={.metadata.ownerReferences[0].name}"
        assert call("kubectl", "get", "secret", "run-run-keys", owner) == "run"
        with pytest.raises(veduta.VedutaError, match="running already"), veduta.Cluster(tmp_path / "c.yaml"):
            pass
    assert not re.search("/run\\b", call("kubectl", "get", "secrets,daskclusters", "--output=name"))


def test_the_pods_get_every_s3_setting_and_may_reach_its_port(operator):
    assert secret("veduta-s3") == S3
    policy = call("kubectl", "get", "networkpolicy", "veduta-s3", "--namespace", "veduta", "--output", "json")
    assert json.loads(policy)["spec"]["egress"] == [{"ports": [{"port": 8333, "protocol": "TCP"}]}]


def secret(name, namespace="veduta"):
    stored = json.loads(call("kubectl", "get", "secret", name, "--namespace", namespace, "--output", "json"))
    return {key: base64.b64decode(value).decode() for key, value in stored["data"].items()}


def as_process(pod, container, settings, changes):
    """A container's command and environment, as the kubelet would expand them."""
    env, labels = {}, pod["metadata"]["labels"]
    fields = {"status.podIP": "127.0.0.1"} | {f"metadata.labels['{k}']": v for k, v in labels.items()}

    def expand(text):
        text = re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], text)
        return re.sub("|".join(map(re.escape, changes)), lambda found: str(changes[found[0]]), text)

    for source in container["envFrom"]:
        given = secret(source["secretRef"]["name"]) if "secretRef" in source else settings
        env |= {name: expand(value) for name, value in given.items()}
    for entry in container.get("env", ()):
        value = entry["value"] if "value" in entry else fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
        env[entry["name"]] = expand(value)
    del env["NUMBA_CACHE_DIR"]  # the kernels are compiled already
    env["PATH"] = str(Path(sys.executable).parent)
    # Results are compared bit for bit with this process's, and each BLAS kernel rounds in its own way.
    env |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    return [expand(word) for word in container["command"] + container.get("args", [])], env


def fetch(port, path, data=None):
    with (
        suppress(OSError),
        build_opener(ProxyHandler({})).open(Request(f"http://127.0.0.1:{port}{path}", data)) as answer,
    ):
        return answer.read()


def test_the_jobs_containers_index_over_tls(operator, small, tmp_path, case, client):
    items, (port, dashboard, health) = build("index"), services.free_ports(3)
    for name, content in secret("veduta-tls").items():
        (tmp_path / name).write_text(content)
    changes = {
        "veduta-index-scheduler:8786": f"127.0.0.1:{port}",
        "0.0.0.0": "127.0.0.1",
        "=8786": f"={port}",
        ":8787": f":{dashboard}",
        ":8788": f":{health}",
        "/etc/veduta": tmp_path,
        "s3://archive/photos.zarr": tmp_path / "new.zarr",
        "s3://archive/photos": small.folder,
    }
    scheduler, worker, *steps = (
        as_process(pod, container, items["ConfigMap"]["data"], changes)
        for pod in made_by(operator, items["DaskJob"])[1]
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    )
    assert worker[1]["AWS_SECRET_ACCESS_KEY"] == "a=b c"
    worker[1].update(
        HF_HUB_CACHE=str(tmp_path / "empty"), HF_HUB_OFFLINE="1"
    )  # so the driver sends the model
    for _, env in steps:
        env.update(
            {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "HOME"))}
        )
    with ExitStack() as stack:
        for command, env in (scheduler, worker):
            stack.enter_context(services.running(tmp_path / "log", *command, env=env, cwd=tmp_path))
        for command, env in steps:
            call(*command, env=env, cwd=tmp_path)
        assert fetch(dashboard, "/health") == fetch(health, "/health") == b"ok"
        assert "workers" in json.loads(fetch(dashboard, "/api/v1/adaptive_target"))
        with (
            pytest.raises(veduta.InputError, match="No Dask scheduler"),
            veduta.Cluster(scheduler=f"tcp://127.0.0.1:{port}"),
        ):
            pass
    assert "dino" in veduta.info(tmp_path / "new.zarr").features
    with veduta.open(tmp_path / "new.zarr", client=client) as new:
        case.check(new.search(case.query, features="hog").matches[0])


def test_the_dockerfiles_installs_resolve_from_what_it_copies(tmp_path):
    services.need("uv")
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (tmp_path / name).symlink_to(ROOT / name)
    installs = [shlex.split(line)[1:] for line in lines if line.startswith("RUN uv sync")]
    env = {k: v for k, v in os.environ.items() if k != "UV_NO_SYNC"} | {
        "UV_PROJECT_ENVIRONMENT": str(tmp_path / "env")
    }
    for command in installs:
        planned = subprocess.run(
            [*command, "--dry-run"], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert planned.returncode == 0, planned.stderr
        assert "obstore" in planned.stderr
        assert "pytest==" not in planned.stderr
    assert len(installs) == 2
    assert "USER 10001" in lines
