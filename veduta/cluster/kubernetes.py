"""Run a KubeCluster with TLS, which dask-kubernetes lacks, and with commands that Dask still has."""

import asyncio
import copy
import getpass
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import kr8s
from dask import config
from dask_kubernetes.operator import KubeCluster, make_cluster_spec, networking
from dask_kubernetes.operator.kubecluster.kubecluster import DaskCluster, wait_for_service
from distributed import Client, rpc
from kr8s.asyncio.objects import Secret
from ruamel.yaml import YAML

from veduta.cluster.keys import ROLES, Keys, temporary_keys

CLASSES = [KubeCluster]
"""Those whose keywords a file may give."""

_REMOVED = {"dask-scheduler": ["dask", "scheduler"], "dask-worker": ["dask", "worker"]}
_SETTINGS = {"n_workers": "count.start", "jupyter": "scheduler-jupyter"}
_IN_PODS = "image", "resources", "env", "worker_command", "scheduler_service_type", "idle_timeout"
_VOLUME = "veduta-run-keys"
_MOUNT = "/etc/veduta-run"
_TLS_ENVIRONMENT = {
    "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
    "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": f"{_MOUNT}/tls.crt",
    **{f"DASK_DISTRIBUTED__COMM__TLS__{role.upper()}__CERT": f"{_MOUNT}/tls.crt" for role in ROLES},
    **{f"DASK_DISTRIBUTED__COMM__TLS__{role.upper()}__KEY": f"{_MOUNT}/tls.key" for role in ROLES},
    # The operator has no keys, so it scales the cluster through the scheduler's HTTP API.
    "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": str(
        [f"distributed.http.{name}" for name in ("scheduler.api", "health", "statics")]
    ),
}
_NO_KEYS = "has no keys of this run. To do without TLS, write `security: false` in the file"


@contextmanager
def start(
    options: dict[str, Any], tls: bool, resize: Callable[[Any], None], refusing: Any
) -> Iterator[Client]:
    """`refusing()` is a context that explains a failure to start."""
    with ExitStack() as stack:
        with refusing():
            resource = _resource(options)
            if tls:
                keys = stack.enter_context(temporary_keys())
                cluster = TlsCluster(keys, **options | {"custom_cluster_spec": _with_tls(resource)})
            else:
                cluster = KubeCluster(**options | {"custom_cluster_spec": resource})
        with cluster, Client(cluster, set_as_default=False) as client:
            resize(cluster)
            yield client


def _resource(options: dict[str, Any]) -> dict[str, Any]:
    """The DaskCluster that the options give, or that `KubeCluster` would make of them."""

    def given(name: str) -> Any:
        return config.get(f"kubernetes.{_SETTINGS.get(name, name)}", override_with=options.get(name))

    if custom := given("custom_cluster_spec"):
        return YAML(typ="safe").load(Path(custom)) if isinstance(custom, str) else custom
    name = given("name").format(user=getpass.getuser(), uuid=str(uuid.uuid4())[:10], **os.environ)
    resource = make_cluster_spec(name, **{option: given(option) for option in (*_IN_PODS, *_SETTINGS)})
    for part in ("scheduler", "worker"):
        command = resource["spec"][part]["spec"]["containers"][0]["args"]
        command[:1] = _REMOVED.get(command[0], command[:1])
    return resource


def _with_tls(plain: dict[str, Any]) -> dict[str, Any]:
    """A copy whose pods mount the run's Secret, and admit only those who have its keys."""
    resource, name = copy.deepcopy(plain), plain["metadata"]["name"]
    variables = _TLS_ENVIRONMENT | {"DASK_SCHEDULER_ADDRESS": f"tls://{name}-scheduler:8786"}
    volume = {"name": _VOLUME, "secret": {"secretName": _secret_name(name)}}
    mount = {"name": _VOLUME, "mountPath": _MOUNT, "readOnly": True}
    for part in ("scheduler", "worker"):
        pod = resource["spec"][part]["spec"]
        pod["volumes"] = [*(pod.get("volumes") or ()), volume]
        for container in pod["containers"]:
            others = [entry for entry in container.get("env") or () if entry["name"] not in variables]
            container["env"] = [*({"name": key, "value": value} for key, value in variables.items()), *others]
            container["volumeMounts"] = [*(container.get("volumeMounts") or ()), mount]
    return resource


def _secret_name(cluster: str) -> str:
    return f"{cluster}-run-keys"


class TlsCluster(KubeCluster):
    """`KubeCluster` dials its scheduler without TLS as it creates a cluster, so this replaces that step."""

    def __init__(self, keys: Keys, **options: Any) -> None:
        if options.get("shutdown_on_close") is False:
            raise ValueError(f"whoever uses a cluster that is left running {_NO_KEYS}")
        self._keys, self.security = keys, keys.security()
        self._secret: Any = None
        super().__init__(**options)

    async def _connect_cluster(self) -> None:
        self.shutdown_on_close = False
        raise ValueError(f"the cluster {self.name} is running already, and {_NO_KEYS}")

    async def _create_cluster(self) -> None:
        resource = await DaskCluster(self._custom_cluster_spec, namespace=self.namespace)
        await resource.create()
        self.shutdown_on_close = True
        try:
            await self._create_secret(resource)
            await self._wait_for_controller()
            await self._dial()
        except BaseException:
            await self._close()
            raise

    async def _create_secret(self, owner: Any) -> None:
        """The cluster owns it, so Kubernetes deletes both together even if this process is killed."""
        reference = {"apiVersion": owner.version, "kind": owner.kind, "name": owner.name}
        content = {
            "metadata": {
                "name": _secret_name(self.name),
                "ownerReferences": [reference | {"uid": owner.metadata.uid}],
            },
            "type": "kubernetes.io/tls",
            "stringData": {
                "tls.key": self._keys.key.read_text(),
                "tls.crt": self._keys.certificate.read_text(),
            },
        }
        secret = await Secret(content, namespace=self.namespace)
        await secret.create()
        self._secret = secret

    async def _dial(self) -> None:
        service = f"{self.name}-scheduler"
        await networking.wait_for_scheduler(self.name, self.namespace, timeout=self._resource_timeout)
        await wait_for_service(service, self.namespace)
        address = (await self._get_scheduler_address()).replace("tcp://", "tls://")
        self.scheduler_comm = rpc(address, connection_args=self.security.get_connection_args("client"))
        async with asyncio.timeout(self._resource_timeout or None):
            while not await self._answers():
                await asyncio.sleep(0.1)
        dashboard = await networking.get_scheduler_address(
            service,
            self.namespace,
            port_name="http-dashboard",
            port_forward_cluster_ip=self.port_forward_cluster_ip,
            local_port=self.scheduler_forward_port and int(self.scheduler_forward_port),
        )
        self.forwarded_dashboard_port = dashboard.rpartition(":")[2]

    async def _answers(self) -> bool:
        try:
            return bool(await self.scheduler_comm.identity())
        except OSError:
            return False

    async def _close(self, timeout: float = 3600) -> None:
        try:
            await super()._close(timeout)
        finally:
            if self._secret is not None:
                with suppress(kr8s.NotFoundError):
                    await self._secret.delete()
                self._secret = None
