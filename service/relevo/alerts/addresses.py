"""Where an alert may not go: link-local addresses, at which clouds hand out a machine's credentials."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_OTHER_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}


class Undelivered(Exception):
    """The message is for the delivery log, so it never holds a secret."""


def is_refused(host: str) -> bool:
    """For an address in any spelling. A name passes, and is judged by what it resolves to when an alert is sent."""
    try:
        address = ip_address(host) if ":" in host else ip_address(socket.inet_aton(host))
    except (ValueError, OSError):
        return False
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_link_local or address in _OTHER_METADATA


async def allowed_addresses(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Undelivered(f"The host name {host} was not found.") from None
    addresses = [str(entry[4][0]) for entry in found]
    if any(map(is_refused, addresses)):
        raise Undelivered(f"{host} resolves to a link-local address, which is refused.")
    return addresses
