"""Real servers on loopback, for the tests that need them."""

import os
import secrets
import shutil
import socket
import subprocess
import threading
import time
import zlib
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import psutil
import pytest


def need(*programs):
    """In CI a missing program is a failure, so that a broken install cannot pass as a skip."""
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("VEDUTA_CI") else pytest.skip)(f"{program} is not installed")


_RESERVED = []


def free_ports(count):
    """Ports stay bound, so that the system gives them to nobody else while a server starts.

    Nothing listens on them, and a server that sets SO_REUSEADDR, as all of these do, may bind them too.
    """
    for _ in range(count):
        _RESERVED.append(reserved := socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
    return [reserved.getsockname()[1] for reserved in _RESERVED[-count:]]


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


def certify(key, certificate, address):
    """Write a key, and a certificate for an IP address that is signed with it."""
    call(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", "/CN=archive", "-addext", f"subjectAltName=IP:{address}"),
        *("-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate),
    )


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


class _FakeS3(BaseHTTPRequestHandler):
    """One bucket, with as much of the protocol as a store and its lease use."""

    def answer(self):
        objects, key = self.server.objects, unquote(urlsplit(self.path).path).partition("/archive")[2][1:]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, key))
        fault = self.server.fault(self.command, key)
        if isinstance(fault, tuple):
            return self.reply(fault[0], f"<Error><Code>{fault[1]}</Code></Error>".encode())
        if not key:
            return self.reply(200, self.listing(**dict(parse_qsl(urlsplit(self.path).query))).encode())
        if self.command == "GET" and key in objects and "Range" in self.headers:
            return self.part(objects[key], *self.headers["Range"].removeprefix("bytes=").split("-"))
        if self.command != "PUT":
            return self.reply(200, objects[key]) if key in objects else self.reply(404, b"")
        tag = self.tag(objects.get(key, b""))
        if not self.matches(self.headers.get("If-Match"), tag) or (
            "If-None-Match" in self.headers and key in objects
        ):
            return self.reply(412, b"")
        objects[key] = body
        return self.reply(500, b"") if fault == "lost" else self.reply(200, b"", body)

    def part(self, content, first, last):
        span = range(len(content))[slice(int(first), int(last) + 1) if first else slice(-int(last), None)]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {span.start}-{span.stop - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(span)))
        self.send_header("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT")
        self.send_header("ETag", self.tag(content))
        self.end_headers()
        self.server.sent.append(len(span))
        self.wfile.write(content[span.start : span.stop])

    def matches(self, wanted, tag):
        return wanted in (None, tag)

    def listing(self, prefix="", delimiter="\0", **_):
        entries = {}
        for key, content in sorted(self.server.objects.items()):
            name, folder, _ = key.removeprefix(prefix).partition(delimiter)
            facts = f"<Size>{len(content)}</Size><LastModified>2020-01-01T00:00:00Z</LastModified>"
            if key.startswith(prefix) and folder:
                entries[f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"] = None
            elif key.startswith(prefix):
                entries[f"<Contents><Key>{key}</Key>{facts}</Contents>"] = None
        return f"<ListBucketResult>{''.join(sorted(entries))}</ListBucketResult>"

    def reply(self, status, body, tagged=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", self.tag(tagged or body))
        self.send_header("Last-Modified", self.date_time_string())
        self.end_headers()
        self.server.sent.append(len(body := body * (self.command != "HEAD")))
        self.wfile.write(body)

    def tag(self, content):
        return f'"{zlib.crc32(content)}"'

    def log_message(self, *_):
        pass

    do_GET = do_HEAD = do_PUT = answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def fake_s3(tls=None):
    """Yield the server of s3://archive, with its `objects`, its `requests` and the bytes that it `sent`.

    Its `fault(method, key)` may return a status and a code, or "lost" for a write that only seems to fail.
    With an SSL context, it speaks HTTPS.
    """
    pytest.importorskip("obstore")
    with _Server(("127.0.0.1", 0), _FakeS3) as server, pytest.MonkeyPatch.context() as patch:
        server.objects, server.fault = {}, lambda method, key: None
        server.requests, server.sent = [], []
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        patch.setenv("AWS_ENDPOINT_URL", f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "fake-key")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "fake-secret")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        patch.setattr("veduta.storage.files.s3.RETRY_SECONDS", 0.3, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
