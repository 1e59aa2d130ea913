"""Download a network once for a whole cluster, and send it to the workers that cannot see the download."""

from pathlib import Path
from weakref import WeakKeyDictionary

from distributed import Client, Worker, WorkerPlugin

from veduta import backbones
from veduta.cluster.progress import say
from veduta.cluster.workers import in_thread, worker_threads
from veduta.storage.manifest import Network

_provided: WeakKeyDictionary[Client, set[Network]] = WeakKeyDictionary()


def provide(client: Client, network: Network) -> None:
    if network in _provided.setdefault(client, set()):
        return
    if not _all_have(client, network):
        if not backbones.is_at_hand(network):
            say(f"Downloading the model {network.model}, which is then kept for later runs.")
        folder = backbones.fetch(network)
        if not _all_have(client, network):
            client.register_plugin(_ModelFiles(network, folder))
    _provided[client].add(network)


def _all_have(client: Client, network: Network) -> bool:
    workers = sorted(set(worker_threads(client)))
    answers = client.run(in_thread, backbones.is_at_hand, network, workers=workers, on_error="ignore")
    return all(answers.values())


class _ModelFiles(WorkerPlugin):
    """The scheduler keeps it, and so also gives the files to a worker that joins later."""

    def __init__(self, network: Network, folder: Path) -> None:
        self._network, self._revision = network, backbones.revision_of(network)
        self._files = {name: (folder / name).read_bytes() for name in backbones.find(network.feature).files}
        self.name = f"veduta-{network.feature}-{self._revision}"

    def setup(self, worker: Worker) -> None:
        (folder := Path(worker.local_directory, self._revision)).mkdir(exist_ok=True)
        while self._files:  # the worker keeps its plugins, and should not keep these bytes
            name, content = self._files.popitem()
            (folder / name).write_bytes(content)
        backbones.adopt(self._network, folder)
