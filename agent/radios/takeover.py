"""Put a card into monitor mode, and give it back as it was: at the end, or after a kill.

A card changes channel only while its other interfaces are down. Which ones we took down is noted
in the alias of the monitor interface that we add, so the note lasts exactly as long as the change.
"""

import socket
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from agent.radios import permissions
from agent.radios.base import RadioError
from agent.radios.interfaces import MONITOR, P2P_DEVICE, Interface, list_interfaces
from agent.radios.nl80211 import Attribute, Command, Nl80211, number

PREFIX = "wifiloc"
"""Our monitor interfaces are called this, followed by the card's number."""


def _lock(phy: int) -> socket.socket | None:
    """Claim a card. The kernel frees an abstract socket's name however its process ends."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0{PREFIX}{phy}")
    except OSError:
        claim.close()
        return None
    return claim


def _is_ours(interface: Interface) -> bool:
    return interface.mode == MONITOR and interface.name == f"{PREFIX}{interface.phy}"


def _tell_wifi_direct(command: Command, phy: int, netlink: Nl80211) -> None:
    """wpa_supplicant runs a Wi-Fi Direct device, which has no network interface.

    While that runs, a monitor accepts any channel and stays on the old one.
    """
    for reply in netlink.dump(Command.GET_INTERFACE, WIPHY=phy):
        if number(reply[Attribute.IFTYPE]) == P2P_DEVICE:
            with suppress(OSError):
                netlink.call(command, WDEV=number(reply[Attribute.WDEV]))


def _give_back(phy: int) -> None:
    on_card = [interface for interface in list_interfaces() if interface.phy == phy]
    for monitor in filter(_is_ours, on_card):
        taken = monitor.alias.split()
        monitor.change(state="down")  # Intel's cards run nothing beside a monitor.
        for interface in on_card:
            if str(interface.index) in taken:
                with suppress(OSError):  # It is blocked, or was unplugged.
                    interface.change(state="up")
        with closing(Nl80211()) as netlink:
            _tell_wifi_direct(Command.START_P2P_DEVICE, phy, netlink)
            netlink.call(Command.DEL_INTERFACE, IFINDEX=monitor.index)


def recovered_interfaces() -> list[Interface]:
    """The Wi-Fi interfaces, after giving back any card that a killed agent left behind."""
    present = list_interfaces()
    for monitor in filter(_is_ours, present):
        if claim := _lock(monitor.phy):
            with claim, suppress(OSError):
                _give_back(monitor.phy)
    return list_interfaces() if any(map(_is_ours, present)) else present


def check_not_taken(interface: Interface, present: Sequence[Interface]) -> None:
    if any(_is_ours(other) and other.phy == interface.phy for other in present):
        raise RadioError(
            f"another agent is monitoring with {interface.name}.",
            f"Stop it, or if it was killed, run: sudo {permissions.own_command()} doctor",
        )


@contextmanager
def monitoring(interface: Interface, netlink: Nl80211, disconnect: bool) -> Iterator[Interface]:
    """Yield a monitor interface that has the card to itself."""
    interface.check_unblocked()
    if not (claim := _lock(interface.phy)):
        raise RadioError(f"another agent is monitoring with {interface.name}. Stop it first.")
    with claim:
        _give_back(interface.phy)
        on_card = [other for other in list_interfaces() if other.phy == interface.phy]
        if interface.mode == MONITOR and [i for i in on_card if i.up] == [interface]:
            try:
                yield interface  # The user has set it up, as some drivers require.
            finally:
                with suppress(OSError):
                    if frequency := interface.frequency:
                        netlink.call(
                            Command.SET_WIPHY, IFINDEX=interface.index, FREQUENCY=frequency
                        )
            return
        _check_free(on_card, disconnect)
        try:
            yield _add_monitor(interface.phy, [other for other in on_card if other.up], netlink)
        finally:
            with suppress(OSError):
                _give_back(interface.phy)


def _check_free(on_card: Sequence[Interface], disconnect: bool) -> None:
    for interface in on_card:
        if interface.in_use and not disconnect:
            raise RadioError(
                f"{interface.name} is in use, and monitor mode would cut its connection. Leave out"
                " --monitor, name a second adapter with --iface, or add --disconnect."
            )


def _add_monitor(phy: int, running: Sequence[Interface], netlink: Nl80211) -> Interface:
    reply = netlink.call(Command.NEW_INTERFACE, WIPHY=phy, IFNAME=f"{PREFIX}{phy}", IFTYPE=MONITOR)
    monitor = Interface.of(reply[0])
    monitor.change(ifalias=" ".join(["restores", *(str(other.index) for other in running)]))
    for other in running:
        other.change(state="down")
    _tell_wifi_direct(Command.STOP_P2P_DEVICE, phy, netlink)
    monitor.change(state="up")
    return monitor
