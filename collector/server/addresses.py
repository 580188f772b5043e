"""Listen on an address, and find out how other machines reach this one."""

import ipaddress
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from surveydb.errors import UserError

if sys.platform == "linux":
    from pyroute2 import IPRoute

BACKLOG = 4096


def listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # To the system, that would mean every network.
        raise UserError("--host is empty. Give 127.0.0.1, or 0.0.0.0 to let other machines in.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        both = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(
            (host, port), family=family, backlog=BACKLOG, dualstack_ipv6=both
        )
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UserError(
            f"cannot listen on {host} port {port}: {cause}. Try another --host or --port."
        ) from None


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url(scheme: str, host: str, listener: socket.socket) -> str:
    """The address to give to a client of a socket that was opened on `host`."""
    address, port = listener.getsockname()[:2]
    if ipaddress.ip_address(address).is_unspecified:
        host = own_names()[0]
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def own_names() -> list[str]:
    """This machine's addresses and names. The first is the likeliest to work from a phone."""
    name, addresses = socket.gethostname(), []
    # pyroute2 runs an event loop, which fails in a thread that has one already.
    with suppress(OSError), ThreadPoolExecutor(1) as thread:
        addresses = thread.submit(_own_addresses).result()
    return [*addresses, name, f"{name.partition('.')[0]}.local", "localhost", "127.0.0.1", "::1"]


def _own_addresses() -> list[str]:
    if sys.platform != "linux":
        return socket.gethostbyname_ex(socket.gethostname())[2]
    with IPRoute() as kernel:
        default = [route.get("oif") for route in kernel.get_default_routes(socket.AF_INET)]
        found = [own for own in kernel.get_addr(socket.AF_INET) if own["scope"] == 0]
    return [own.get("local") for own in sorted(found, key=lambda own: own["index"] not in default)]
