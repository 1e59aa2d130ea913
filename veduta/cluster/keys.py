"""TLS keys for one run. Whoever lacks them can neither join the cluster nor talk to it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

from veduta.errors import VedutaError

ROLES = "scheduler", "worker", "client"
CLOCK_SKEW = timedelta(days=1)
"""A node whose clock is this far behind still accepts the certificate."""
LIFETIME = timedelta(days=3650)


@dataclass(frozen=True)
class Keys:
    """The files of a private key and of its self-signed certificate, which all roles share."""

    key: Path
    certificate: Path

    @classmethod
    def inside(cls, folder: Path) -> "Keys":
        return cls(folder / "tls.key", folder / "tls.crt")

    def options(self) -> dict[str, Any]:
        """The keywords of Dask's `Security`. They hold paths only, so they may be shown or pickled."""
        options = {"require_encryption": True, "tls_ca_file": str(self.certificate)}
        for role in ROLES:
            options |= {f"tls_{role}_key": str(self.key), f"tls_{role}_cert": str(self.certificate)}
        return options

    def security(self) -> Security:
        return Security(**self.options())


@contextmanager
def temporary_keys(parent: Path | None = None) -> Iterator[Keys]:
    """Yield new keys in a folder that only this user can open, and delete it afterwards."""
    with ExitStack() as stack:
        try:
            if parent:
                parent.mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(prefix=".veduta-keys-", dir=parent)
            keys = Keys.inside(Path(stack.enter_context(folder)).absolute())
            _write(keys)
        except OSError as error:
            where = parent or "the folder for temporary files"
            raise VedutaError(f"Cannot write the cluster's keys in {where}: {error.strerror}.") from error
        yield keys


def _write(keys: Keys) -> None:
    """Dask's `Security.temporary` takes far longer, for an RSA key, and allows for no skew of clocks."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "veduta")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - CLOCK_SKEW,
        not_valid_after=now + LIFETIME,
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    keys.certificate.write_bytes(certificate.public_bytes(pem))
    keys.key.touch(0o600)
    keys.key.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
