"""Describe a KubeCluster's pods, since dask-kubernetes gives them commands that Dask no longer has."""

import getpass
import os
import uuid
from typing import Any

from dask import config

_REMOVED = {"dask-scheduler": ["dask", "scheduler"], "dask-worker": ["dask", "worker"]}
_SETTINGS = {"n_workers": "count.start", "jupyter": "scheduler-jupyter"}
_IN_PODS = "image", "resources", "env", "worker_command", "scheduler_service_type", "idle_timeout"


def completed(options: dict[str, Any]) -> dict[str, Any]:
    """Add the resource that `KubeCluster` would make of these options, unless they have one."""
    from dask_kubernetes.operator import make_cluster_spec  # type: ignore[import-untyped]

    def given(name: str) -> Any:
        return config.get(f"kubernetes.{_SETTINGS.get(name, name)}", override_with=options.get(name))

    if given("custom_cluster_spec"):
        return options
    name = given("name").format(user=getpass.getuser(), uuid=str(uuid.uuid4())[:10], **os.environ)
    resource = make_cluster_spec(name, **{option: given(option) for option in (*_IN_PODS, *_SETTINGS)})
    for part in ("scheduler", "worker"):
        command = resource["spec"][part]["spec"]["containers"][0]["args"]
        command[:1] = _REMOVED.get(command[0], command[:1])
    return options | {"custom_cluster_spec": resource}
