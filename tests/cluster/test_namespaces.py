"""A scheduler, two workers and an S3 server, each in a network namespace of its own, over TLS.

Run as a script, this is the driver, which shares the scheduler's namespace and cuts the links there.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client
from services import call, certify, need, running, wait_until

import veduta
from veduta.pipeline.build.updating import Update
from veduta.pipeline.search import passes

pytestmark = pytest.mark.slow

ADDRESSES = {"head": "10.77.0.1", "s3": "10.77.0.2", "one": "10.77.0.3", "two": "10.77.0.4"}
SCHEDULER, STORE = f"tls://{ADDRESSES['head']}:8786", "s3://archive/store.zarr"
INDEXING = {"features": "hog", "shard_size": 1}


@contextmanager
def hosts():
    """Yield the command that enters each. Their bridge is in the first, so they reach nothing else."""
    with ExitStack() as stack:
        pids = {}
        for name in ADDRESSES:
            keeper = subprocess.Popen(
                ["unshare", "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            stack.enter_context(keeper)
            keeper.stdin.write(b"up\n")
            keeper.stdin.flush()
            if not keeper.stdout.readline():
                pytest.skip("network namespaces need root")
            pids[name] = keeper.pid
        inside = {name: ["nsenter", f"--net=/proc/{pid}/ns/net"] for name, pid in pids.items()}
        call(*inside["head"], "ip", "link", "add", "lan", "type", "bridge")
        for name, address in ADDRESSES.items():
            if name != "head":
                call(
                    *inside["head"],
                    "ip",
                    "link",
                    "add",
                    name,
                    "type",
                    "veth",
                    "peer",
                    "lan",
                    "netns",
                    pids[name],
                )
                call(*inside["head"], "ip", "link", "set", name, "master", "lan", "up")
            call(*inside[name], "ip", "address", "add", f"{address}/24", "dev", "lan")
            for link in ("lo", "lan"):
                call(*inside[name], "ip", "link", "set", link, "up")
        yield inside


def environment(folder):
    key, certificate = str(folder / "key"), str(folder / "certificate")
    certify(key, certificate, ADDRESSES["s3"])
    dask = {
        "COMM__REQUIRE_ENCRYPTION": "True",
        "COMM__TLS__CA_FILE": certificate,
        "SCHEDULER__WORKER_TTL": "8s",
    }
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        dask |= {f"COMM__TLS__{role}__CERT": certificate, f"COMM__TLS__{role}__KEY": key}
    aws = {"ENDPOINT_URL": f"https://{ADDRESSES['s3']}:8333", "CA_BUNDLE": certificate}
    aws |= {"ACCESS_KEY_ID": "VEDUTAKEY", "SECRET_ACCESS_KEY": "veduta-secret"}
    return {
        **{name: value for name, value in os.environ.items() if "proxy" not in name.lower()},
        **{f"DASK_DISTRIBUTED__{name}": value for name, value in dask.items()},
        **{f"AWS_{name}": value for name, value in aws.items()},
        "PYTHONPATH": os.pathsep.join(sys.path),
    }


def test_cut_links_change_no_result(small, client, case, tmp_path):
    pytest.importorskip("obstore")
    need("weed", "ip", "unshare", "nsenter", "openssl")
    options = {"env": environment(tmp_path), "cwd": tmp_path}
    log = tmp_path / "log"
    dask = (sys.executable, "-m", "dask")
    weed = f"-dir={tmp_path} -ip=127.0.0.1 -s3 -s3.ip.bind={ADDRESSES['s3']} -master.telemetry=false".split()
    weed += [
        "-s3.key.file=key",
        "-s3.cert.file=certificate",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
    ]
    with hosts() as inside, ExitStack() as stack:
        stack.enter_context(
            running(log, *inside["s3"], "weed", "server", *weed, "-volume.minFreeSpace=100MiB", **options)
        )
        scheduler = "scheduler", "--no-dashboard", "--protocol=tls", f"--host={ADDRESSES['head']}"
        stack.enter_context(running(log, *inside["head"], *dask, *scheduler, **options))
        for name in ("one", "two"):
            worker = "worker", SCHEDULER, "--no-nanny", "--no-dashboard", "--nthreads=1", "--protocol=tls"
            stack.enter_context(running(log, *inside[name], *dask, *worker, **options))
        found = json.loads(
            call(*inside["head"], sys.executable, __file__, small.folder, case.query, **options)
        )
    veduta.index(small.folder, tmp_path / "near.zarr", client=client, **INDEXING)
    assert (found["workers"], found["damage"]) == ([2, 1], [])
    assert found["disturbed"] == found["undisturbed"]
    assert found["disturbed"][0][0] == case.image
    with veduta.open(tmp_path / "near.zarr", client=client) as collection:
        assert found["disturbed"][0][:2] == listed(collection.search(case.query))[0][:2]


def listed(result):
    return [[match.image, list(match.box), match.score] for match in result.matches]


def set_link(host, state):
    call("ip", "link", "set", host, state)


def has_bucket():
    """The first write makes it."""
    from veduta.storage.files import s3

    try:
        return s3.bucket("s3://archive").put("ready", b"yes")
    except Exception:
        return False


def drive(folder, query):
    """The bucket is away for three seconds of the indexing. A worker is lost for good in mid-search."""
    build, scan = Update._build, passes.run_on_shards

    def build_while_cut(*arguments):
        set_link("s3", "down")
        threading.Timer(3, set_link, ("s3", "up")).start()
        build(*arguments)

    def scan_and_cut(*arguments):
        found = scan(*arguments)
        set_link("one", "down")
        return found

    Update._build = build_while_cut
    wait_until(has_bucket)
    with Client(SCHEDULER, timeout=60) as client:
        client.wait_for_workers(2)
        veduta.index(folder, STORE, client=client, **INDEXING)
        with veduta.open(STORE, client=client) as collection:
            undisturbed, workers = listed(collection.search(query)), [len(client.nthreads())]
            passes.run_on_shards = scan_and_cut
            disturbed = listed(collection.search(query))
        workers.append(len(client.nthreads()))
        damage = veduta.verify(STORE, client=client)
    print(
        json.dumps({"undisturbed": undisturbed, "disturbed": disturbed, "workers": workers, "damage": damage})
    )


if __name__ == "__main__":
    drive(*sys.argv[1:])
