"""Load from Hugging Face's cache without asking its Hub, and never wait for ever on the Hub."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SILENCE_SECONDS = 15.0
TRIES = 3


def load(from_pretrained: Callable[..., Any], name: str, revision: str) -> Any:
    """Call a loader of transformers, and let it download only if the cache lacks something."""
    try:
        return from_pretrained(name, revision=revision, local_files_only=True)
    except (OSError, ValueError):  # an absent tokenizer is a ValueError
        if Path(name).is_dir():
            raise
    _await_answer(name, revision)
    with _time_limits():
        return from_pretrained(name, revision=revision)


def _await_answer(name: str, revision: str) -> None:
    """transformers would wait out a silent Hub anew for each file that it looks for."""
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import httpx

    url = hf_hub_url(name, "config.json", revision=revision)
    for _ in range(TRIES):
        try:
            get_session().head(url, timeout=SILENCE_SECONDS, follow_redirects=False)
        except httpx.TransportError:
            continue
        return
    raise OSError(f"it is not in the cache, and {constants.ENDPOINT} does not answer.")


@contextmanager
def _time_limits() -> Iterator[None]:
    """Some of the Hub client's requests have no limit. HF_HUB_DOWNLOAD_TIMEOUT can lengthen this one."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import httpx

    seconds = max(SILENCE_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)

    def limit(request: Any) -> None:
        request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()

    hooks = get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    except httpx.TransportError as error:
        raise OSError(f"{constants.ENDPOINT} stopped answering during the download.") from error
    finally:
        hooks.remove(limit)
