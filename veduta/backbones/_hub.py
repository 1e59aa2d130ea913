"""Find a model's files: in a folder, in Hugging Face's cache, or on its Hub, which gets a time limit."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

SILENCE_SECONDS = 15.0
TRIES = 3

SENT: dict[tuple[str, str], Path] = {}
"""The folders that a driver has sent to this worker, by the model's name and the revision that was asked."""


def at_hand(name: str, revision: str, files: Sequence[str]) -> Path | None:
    """The folder that has the files, if nothing must be downloaded."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # the name is that of no model
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
    return SENT.get((name, revision))


def download(name: str, revision: str, files: Sequence[str]) -> Path:
    """Hugging Face's client shows a progress bar, and lets one process at a time fetch a file."""
    from huggingface_hub import hf_hub_download

    if Path(name).is_absolute():
        raise OSError("there is no such folder")
    _await_answer(name, revision)
    with _time_limits():
        paths = [hf_hub_download(name, file, revision=revision) for file in files]
    return Path(paths[0]).parent


def revision_in(folder: Path, name: str) -> str:
    """A download lies in a folder named by its commit. For a user's folder, its weights' SHA-256 stands."""
    if folder != Path(name):
        return folder.name
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")]):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _await_answer(name: str, revision: str) -> None:
    """The client would wait out a silent Hub many times over, and then not say why it failed."""
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import httpx

    url = hf_hub_url(name, "config.json", revision=revision)
    for _ in range(TRIES):
        with suppress(httpx.TransportError):
            get_session().head(url, timeout=SILENCE_SECONDS, follow_redirects=False)
            return
    raise OSError(f"it is not in the cache, and {constants.ENDPOINT} does not answer")


@contextmanager
def _time_limits() -> Iterator[None]:
    """Some of the Hub client's requests have no limit. HF_HUB_DOWNLOAD_TIMEOUT can lengthen this one."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import httpx

    seconds = max(SILENCE_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)

    def limit(request: httpx.Request) -> None:
        request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()

    hooks = get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    except httpx.TransportError as error:
        raise OSError(f"{constants.ENDPOINT} stopped answering during the download") from error
    finally:
        hooks.remove(limit)
