"""Real servers on loopback, for the tests that need them."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest


def need(*programs):
    """In CI a missing program is a failure, so that a broken install cannot pass as a skip."""
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("VEDUTA_CI") else pytest.skip)(f"{program} is not installed")


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return value


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def running(log, *command, **options):
    """Start a program, and afterwards kill it with its children."""
    with (
        log.open("a") as file,
        psutil.Popen(list(map(str, command)), **{"stdout": file, "stderr": file} | options) as process,
    ):
        try:
            yield process
        finally:
            for each in [process, *process.children(recursive=True)] if process.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    each.kill()


@contextmanager
def slurm(folder):
    """One node that claims enough cores and memory for the jobs of deploy/slurm."""
    need("munged", "slurmctld", "slurmd")
    if os.geteuid():
        pytest.skip("slurmd needs root")
    host, (controller, node) = socket.gethostname().split(".")[0], free_ports(2)
    settings = {
        "ClusterName": "veduta",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": controller,
        "SlurmdPort": node,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "SchedulerParameters": "batch_sched_delay=0",
        "SlurmdParameters": "config_overrides",
        "KillWait": 2,
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder,
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=32000",
        "PartitionName": "test Nodes=ALL Default=YES MaxTime=INFINITE",
    }
    (folder / "slurm.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    call("mungekey", "--create", "--keyfile", folder / "key")
    files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        flags = [f"--{flag}={folder / name}" for flag, name in files.items()]
        stack.enter_context(running(folder / "log", "munged", "--foreground", "--force", *flags))
        wait_until((folder / "munge").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running(folder / "log", daemon, "-D"))
        wait_until(lambda: subprocess.getoutput("sinfo --noheader --format=%t") == "idle")
        try:
            yield
        finally:
            call("scancel", "--partition=test")
            wait_until(lambda: not call("squeue", "--noheader"))


@contextmanager
def kubernetes(folder):
    """An API server and its etcd. There is no node, so no pod runs."""
    need("etcd", "kube-apiserver", "kubectl", "kustomize")
    token, (clients, peers, api) = secrets.token_hex(), (f"127.0.0.1:{port}" for port in free_ports(3))
    (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
    call("openssl", "genrsa", "-out", folder / "key", 2048)
    etcd = {"data-dir": folder / "etcd", "listen-peer-urls": f"http://{peers}", "unsafe-no-fsync": "true"}
    etcd |= dict.fromkeys(("listen-client-urls", "advertise-client-urls"), f"http://{clients}")
    server = {
        "etcd-servers": f"http://{clients}",
        "secure-port": api.split(":")[1],
        "endpoint-reconciler-type": "none",
        "cert-dir": folder,
        "token-auth-file": folder / "tokens",
        "service-account-issuer": f"https://{api}",
        "service-cluster-ip-range": "10.96.0.0/24",
        "disable-admission-plugins": "ServiceAccount",
        **dict.fromkeys(("bind-address", "advertise-address"), "127.0.0.1"),
        **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), folder / "key"),
    }
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("KUBECONFIG", str(folder / "config"))
        for program, flags in (("etcd", etcd), ("kube-apiserver", server)):
            stack.enter_context(running(folder / "log", program, *(f"--{k}={v}" for k, v in flags.items())))
        wait_until((folder / "apiserver.crt").exists)
        trusted = f"--certificate-authority={folder / 'apiserver.crt'}"
        call("kubectl", "config", "set-cluster", "test", f"--server=https://{api}", trusted)
        call("kubectl", "config", "set-credentials", "test", f"--token={token}")
        call("kubectl", "config", "set-context", "test", "--cluster=test", "--user=test")
        call("kubectl", "config", "use-context", "test")
        wait_until(lambda: subprocess.getoutput("kubectl get --raw /readyz") == "ok")
        yield
