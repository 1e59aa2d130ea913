"""What this process's AWS variables and profile say about reaching S3, read as Amazon's own tools read it."""

from __future__ import annotations

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veduta.errors import InputError

if TYPE_CHECKING:
    from obstore.store import S3Credential

CREDENTIAL_LIFETIME = timedelta(minutes=10)
"""botocore renews temporary credentials at least this long before they expire."""


@dataclass(frozen=True, eq=False)
class Account:
    """`session` and `credentials` are botocore's. Without credentials, requests go unsigned."""

    session: Any
    credentials: Any
    region: str | None
    endpoint: str | None
    authorities: bytes | None


def account() -> Account:
    return _account(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


def credential() -> S3Credential:
    """obstore calls this. A store that is pickled names the function, and holds no key."""
    keys = account().credentials.get_frozen_credentials()
    return {
        "access_key_id": keys.access_key,
        "secret_access_key": keys.secret_key,
        "token": keys.token,
        "expires_at": datetime.now(UTC) + CREDENTIAL_LIFETIME,
    }


@lru_cache(8)
def _account(environment: frozenset[tuple[str, str]]) -> Account:
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.session import Session

    variables = dict(environment)
    with _explaining():
        session = Session()
        if credentials := session.get_credentials():
            credentials.get_frozen_credentials()  # a role that cannot be assumed fails here, with its reason
        endpoint = ConfiguredEndpointProvider(
            session.full_config, session.get_scoped_config(), "s3"
        ).provide()
        bundle = session.get_config_variable("ca_bundle")
        return Account(
            session,
            credentials,
            region=variables.get("AWS_REGION") or session.get_config_variable("region"),
            endpoint=endpoint or variables.get("AWS_ENDPOINT"),
            authorities=_certificates(Path(bundle).expanduser()) if bundle else None,
        )


def _certificates(path: Path) -> bytes:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        return path.read_bytes()
    except OSError as error:
        reason = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"Cannot read {path}, which AWS_CA_BUNDLE or the profile names: {reason}.") from None


@contextmanager
def _explaining() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except BotoCoreError as error:
        raise InputError(f"The AWS settings cannot be used: {str(error).strip().rstrip('.')}.") from None
    except ClientError as error:  # its text can quote the access key
        raise InputError(
            f"AWS gives no credentials for the role: {error.response['Error']['Code']}."
        ) from None
