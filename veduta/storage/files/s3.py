"""Buckets of S3. Each process takes its credentials from its own environment, and no message repeats them."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from zarr.core.buffer import Buffer
from zarr.storage import ObjectStore

from veduta.errors import InputError, StoreError
from veduta.storage.files import aws

if TYPE_CHECKING:
    from obstore.store import S3Store

T = TypeVar("T")

SCHEME = "s3://"
RETRY_SECONDS = 60.0
"""A request that fails in a passing way is tried again for this long, as while a server restarts."""
SILENCE_SECONDS = 15.0
"""A request is given up, and tried again, when the server has sent nothing for this long."""
SLOWEST_UPLOAD_BYTES_A_SECOND = 32 << 10
"""The time that an upload takes counts as silence too, so a large one is allowed more."""
LONGEST_REQUEST = timedelta(hours=1)
MOST_READS = 3
"""obstore resumes a reply that breaks off only in some cases. In the others it is asked for again, whole."""


class BrokenReplyError(StoreError):
    """A reply began, and then stalled or was cut."""


class ArchivedError(StoreError):
    """An object must be restored before it can be read."""


class DeniedError(StoreError):
    """These credentials may not do this, to one object or to all."""


class OddKeyError(StoreError):
    """obstore can neither read an object with such a key, nor list the objects beside it."""


_NO_CREDENTIALS = (
    "it is not public, and there are no credentials. "
    "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, here and on every worker"
)
_FAILURES = {
    "<Code>NoSuchBucket<": (StoreError, "there is no such bucket"),
    "<Code>InvalidObjectState<": (ArchivedError, "an object is archived. Restore it first"),
    "<Code>(ExpiredToken|InvalidToken)<": (StoreError, "AWS_SESSION_TOKEN has expired, or is wrong"),
    "<Code>RequestTimeTooSkewed<": (StoreError, "this machine's clock is wrong"),
    "403 Forbidden|401 Unauthorized": (
        DeniedError,
        "access is denied. Check the AWS_ credentials here and on every worker",
    ),
    "501 Not Implemented": (
        StoreError,
        "the server lacks a part of S3. A store needs conditional writes (If-Match, If-None-Match)",
    ),
    "incorrectly configured region": (StoreError, "the bucket is in another region. Set AWS_REGION"),
    "InvalidCertificate|invalid peer certificate": (
        StoreError,
        "the server's certificate is not trusted. Name the file of its authority in AWS_CA_BUNDLE",
    ),
    "(?i)response body|kind: (Body|Decode)": (
        BrokenReplyError,
        "the server's replies stall or break off halfway",
    ),
    "TimedOut|timed out": (StoreError, "the server does not answer in time"),
}


def bucket(url: str, upload_bytes: int = 0) -> S3Store:
    """Return the objects under a URL, through a client that leaves time for an upload of that size."""
    if not (_installed("obstore") and _installed("botocore")):
        raise InputError("S3 needs obstore and botocore. In Veduta's clone, run `pip install '.[s3]'`.")
    upload_minutes = round(upload_bytes / SLOWEST_UPLOAD_BYTES_A_SECOND / 60)
    return _bucket(url, aws.account(), SILENCE_SECONDS + 60 * upload_minutes)


_installed = lru_cache(find_spec)


@lru_cache(32)
def _bucket(url: str, account: aws.Account, silence_seconds: float) -> S3Store:
    from obstore.store import S3Store

    name, _, prefix = url.removeprefix(SCHEME).partition("/")
    options: dict[str, Any] = {"region": account.region, "endpoint": account.endpoint}
    if account.credentials:
        options["credential_provider"] = aws.credential
    else:
        options["skip_signature"] = True  # a public bucket needs no signature
    client: Any = {
        "allow_http": True,
        "timeout": LONGEST_REQUEST,
        "read_timeout": timedelta(seconds=silence_seconds),
    }
    if account.authorities:
        client["root_certificate"] = account.authorities
    with reaching(url):
        return S3Store(
            name,
            prefix=prefix or None,
            client_options=client,
            **{option: value for option, value in options.items() if value},
            retry_config={
                "max_retries": 1000,  # the waits are random, so a count would not fix the time
                "retry_timeout": timedelta(seconds=RETRY_SECONDS),
                "backoff": {"max_backoff": timedelta(seconds=5)},
            },
        )


def read(url: str, request: Callable[[S3Store], T]) -> T:
    """Make a request that changes nothing, again if its reply breaks off. It must read the whole reply."""
    for _ in range(MOST_READS - 1):
        with suppress(BrokenReplyError), reaching(url):
            return request(bucket(url))
    with reaching(url):
        return request(bucket(url))


async def _read_async(url: str, request: Callable[[], Awaitable[T]]) -> T:
    for _ in range(MOST_READS - 1):
        with suppress(BrokenReplyError), reaching(url):
            return await request()
    with reaching(url):
        return await request()


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Explain a failure in fixed words, since a server's answer can quote the access key."""
    from obstore.exceptions import BaseError, InvalidPathError

    try:
        yield
    except (InvalidPathError, ValueError) as error:
        if not (key := re.search(r'Path "(.*?)"(:| contained)', str(error), re.DOTALL)):
            raise
        raise OddKeyError(
            f"Cannot read {url}: the key {key[1]!r} has `//`, a part of dots or a control character. "
            "Rename that object, or name a prefix without it."
        ) from None
    except (BaseError, FileNotFoundError) as error:
        for sign, (kind, reason) in _FAILURES.items():
            if re.search(sign, str(error)):
                if kind is DeniedError and not aws.account().credentials:
                    reason = _NO_CREDENTIALS
                raise kind(f"Cannot reach {url}: {reason}.") from None
        if isinstance(error, FileNotFoundError):
            raise
        if re.search("416 Range Not Satisfiable|Requested .*, got ", str(error)):
            raise ValueError("a file is cut short") from None
        reason = "the server does not answer, or fails. Check AWS_ENDPOINT_URL and AWS_REGION"
        raise StoreError(f"Cannot reach {url}: {reason}.") from None


class BucketStore(ObjectStore):
    """Zarr's store on a bucket, with plain errors."""

    @property
    def _url(self) -> str:
        return f"{SCHEME}{self.store.config['bucket']}/{self.store.prefix or ''}".rstrip("/")

    async def get(self, *given: Any, **named: Any) -> Buffer | None:
        return await _read_async(self._url, partial(super().get, *given, **named))

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()
        with reaching(self._url):
            await ObjectStore(bucket(self._url, len(value))).set(key, value)

    async def delete_dir(self, prefix: str) -> None:
        with reaching(self._url):
            await super().delete_dir(prefix)

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        """Zarr does this to every parent of a new array, and conditional writes that collide are slow."""
        with reaching(self._url):
            if not await self.exists(key):
                await super().set_if_not_exists(key, value)
