"""Who may use a server, and how much they may ask of it."""

import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

import veduta

SHORTEST_TOKEN = 16


def new_secret() -> str:
    return secrets.token_hex(24)


@dataclass(frozen=True)
class Rules:
    """There is always a token: a random one, unless one is given.

    Attributes:
        hosts: The names by which the server may be called, besides localhost and numeric addresses.
        picture_bytes: The memory of all pictures that are being decoded at one time.
        cookie_key: What signs the cookies of browsers. By default it is the token, so they end with that.
        guest_token: What lets a client search and look, but not change the project.
    """

    token: str = field(default_factory=new_secret, repr=False)
    hosts: Collection[str] = ()
    upload_bytes: int = 50_000_000
    queries: int = 16
    picture_bytes: int = 1_000_000_000
    cookie_key: str | None = field(default=None, repr=False)
    guest_token: str = field(default_factory=new_secret, repr=False)

    def __post_init__(self) -> None:
        for token in (self.token, self.guest_token):
            if not re.fullmatch(rf"[\w.~-]{{{SHORTEST_TOKEN},}}", token or "", re.ASCII):
                raise veduta.InputError(
                    f"A token is at least {SHORTEST_TOKEN} letters, digits or hyphens: "
                    "try `openssl rand -hex 16`."
                )
        if self.token == self.guest_token:
            raise veduta.InputError("The guests' token must differ from your own.")
