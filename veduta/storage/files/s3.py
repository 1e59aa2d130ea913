"""Buckets of S3. Each process takes its credentials from its own environment, and no message repeats them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from zarr.core.buffer import Buffer
from zarr.storage import ObjectStore

from veduta.errors import InputError, StoreError

if TYPE_CHECKING:
    from obstore.store import S3Store

SCHEME = "s3://"
_SOURCES = "ACCESS_KEY_ID", "WEB_IDENTITY_TOKEN_FILE", "CONTAINER_CREDENTIALS", "SKIP_SIGNATURE"
RETRY_SECONDS = 60.0
"""A request that fails in a passing way is tried again for this long, as while a server restarts."""


class ArchivedError(StoreError):
    """An object must be restored before it can be read."""


class DeniedError(StoreError):
    """These credentials may not do this, to one object or to all."""


class OddKeyError(StoreError):
    """obstore can neither read an object with such a key, nor list the objects beside it."""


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
}


def bucket(url: str) -> S3Store:
    """Return the objects under a URL."""
    return _bucket(url, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(8)
def _bucket(url: str, environment: frozenset[tuple[str, str]]) -> S3Store:
    try:
        from obstore.store import S3Store
    except ImportError:
        raise InputError("S3 needs obstore. In Veduta's clone, run `pip install '.[s3]'`.") from None
    given = {name.removeprefix("AWS_"): value for name, value in environment if value}
    alone = given.get("EC2_METADATA_DISABLED", "").lower() == "true"  # obstore itself ignores this
    if alone and not any(name.startswith(_SOURCES) for name in given):
        raise InputError(
            f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    name, _, prefix = url.removeprefix(SCHEME).partition("/")
    with reaching(url):
        return S3Store(
            name,
            prefix=prefix or None,
            client_options={"allow_http": True, "timeout": timedelta(minutes=15)},
            retry_config={
                "max_retries": 1000,  # the waits are random, so a count would not fix the time
                "retry_timeout": timedelta(seconds=RETRY_SECONDS),
                "backoff": {"max_backoff": timedelta(seconds=5)},
            },
        )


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
                raise kind(f"Cannot reach {url}: {reason}.") from None
        if isinstance(error, FileNotFoundError):
            raise
        reason = "the server does not answer, or fails. Check AWS_ENDPOINT_URL and AWS_REGION"
        raise StoreError(f"Cannot reach {url}: {reason}.") from None


class BucketStore(ObjectStore):
    """Zarr's store on a bucket, with plain errors."""

    @property
    def _url(self) -> str:
        return f"{SCHEME}{self.store.config['bucket']}/{self.store.prefix or ''}"

    async def get(self, *given: Any, **named: Any) -> Buffer | None:
        with reaching(self._url):
            return await super().get(*given, **named)

    async def set(self, key: str, value: Buffer) -> None:
        with reaching(self._url):
            await super().set(key, value)

    async def delete_dir(self, prefix: str) -> None:
        with reaching(self._url):
            await super().delete_dir(prefix)

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        """Zarr does this to every parent of a new array, and conditional writes that collide are slow."""
        with reaching(self._url):
            if not await self.exists(key):
                await super().set_if_not_exists(key, value)
