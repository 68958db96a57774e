"""Hosts and addresses: how they are spelled, and how far away they are."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal, NamedTuple, Self
from urllib.parse import urlsplit

Scope = Literal["public", "private", "local"]
"""Local is this machine or its link, where a cloud's metadata service is."""
PORTS = {"http": 80, "https": 443}
CARRIERS_OF_IPV4 = [ip_network(prefix) for prefix in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")]


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `host:port` or a URL, and gives each host one spelling. Raises ValueError."""
        url = urlsplit(text if "://" in text else f"//{text}")
        host, port = (url.hostname or "").removesuffix("."), PORTS.get(url.scheme) if url.port is None else url.port
        if not host or not port or not host.isprintable() or " " in host:
            raise ValueError(f"{text!r} is not a host and a port, such as 127.0.0.1:5432")
        return cls(str(number_of(host) or host.encode("idna").decode()), port)

    @property
    def is_loopback(self) -> bool:
        number = number_of(self.host)
        return number.is_loopback if number else self.host == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def number_of(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells, also as in `0x7f.1` or `::ffff:127.0.0.1`. None for a name."""
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    with suppress(ValueError):
        number = IPv6Address(host)
        return number.ipv4_mapped or number
    return None


def scope_of(host: str) -> Scope:
    """Of an address in numbers. One that carries an IPv4 address is as near as that is."""
    number = ip_address(host)
    if isinstance(number, IPv6Address) and not number.is_loopback:
        if any(number in carrier for carrier in CARRIERS_OF_IPV4):
            number = IPv4Address(number.packed[-4:])
        elif number.sixtofour:
            number = number.sixtofour
        elif number.is_site_local:
            return "private"
    if number.is_loopback or number.is_link_local or number.is_unspecified or number.is_multicast:
        return "local"
    return "public" if number.is_global and not number.is_reserved else "private"
