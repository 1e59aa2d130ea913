"""Which host an address names, and whether that is on the public internet."""

import ipaddress
import re
import socket


def is_url(address: str) -> bool:
    return bool(re.match("https?://", address, re.IGNORECASE))


def host_name(url: str) -> str:
    """The host and any port, or an empty string if the address has none."""
    found = re.match(r"\w+://(?:[^/?#]*@)?([^/?#]*)", url)
    return found[1].lower() if found else ""


def machine_name(url: str) -> str:
    return re.sub(r":\d*$", "", host_name(url)).strip("[]")


def resolve(url: str) -> list[str]:
    """The IP addresses of its host, or none if that cannot be found."""
    try:
        return [str(address[0]) for *_, address in socket.getaddrinfo(machine_name(url), None)]
    except (OSError, ValueError):
        return []


def is_public(ip_address: str) -> bool:
    return ipaddress.ip_address(ip_address).is_global


def is_private(url: str) -> bool:
    return not all(map(is_public, resolve(url)))
