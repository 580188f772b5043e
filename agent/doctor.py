"""Examine the machine's radios: what each can do, and how to fix what it cannot."""

from collections import Counter
from contextlib import ExitStack, closing

from msgspec import Struct

from agent.radios import permissions
from agent.radios.base import CardError, RadioError
from agent.radios.cards import Request
from agent.radios.interfaces import MODES, NO_CARD, Interface, device_id, main_interfaces
from agent.radios.live import MOST_LISTENING_S
from agent.radios.nl80211 import Attribute, Command, Nl80211, attributes
from agent.radios.scanning import SIGNAL_MBM, SIGNAL_UNSPEC, ScanningCard
from agent.radios.takeover import check_not_taken, recovered_interfaces
from surveydb.channels import BANDS, band_of

TIMED_CHANNELS = 6
ATTEMPTS = 3
WORLD_DOMAIN = "00"


class Problem(Struct):
    problem: str
    fix: str


class ScanTime(Struct):
    active_ms: float | None
    """For each channel."""
    passive_ms: float
    channels_per_second: int


class RadioReport(Struct):
    interface: str
    driver: str
    device: str
    mode: str
    up: bool
    in_use: bool
    bands: dict[str, int]
    """The number of channels that it may use in each."""
    monitor: bool
    rfkill: str | None
    regulatory_domain: str | None
    signal_units: str | None = None
    """Known once the card has heard something."""
    scan_time: ScanTime | None = None
    problems: list[Problem] = []


class Report(Struct):
    permissions: dict[str, bool]
    radios: list[RadioReport]
    problems: list[Problem]

    @property
    def usable(self) -> bool:
        """Whether some radio can make scans of its own now."""
        return any(
            radio.scan_time or (radio.mode == "monitor" and self.permissions["monitor"])
            for radio in self.radios
        )


def examine() -> Report:
    present = recovered_interfaces()
    allowed = {"scan": permissions.may_scan(), "monitor": permissions.may_monitor()}
    radios = [_examine(card, present) for card in main_interfaces(present)]
    report = Report(allowed, radios, [] if radios else [Problem(*NO_CARD)])
    if not allowed["monitor"]:
        what = "for monitor mode" if allowed["scan"] else "to start scans"
        fix = f"Use sudo, or grant only what is needed: {permissions.without_root()}"
        report.problems.append(Problem(f"No permission {what}.", fix))
    return report


def _examine(interface: Interface, present: list[Interface]) -> RadioReport:
    with closing(Nl80211()) as netlink:
        abilities = interface.abilities(netlink)
        bands = Counter(map(band_of, abilities.channels))
        domain = netlink.call(Command.GET_REG, WIPHY=interface.phy)[0].get(Attribute.REG_ALPHA2)
        block = interface.blocked()
        report = RadioReport(
            interface.name,
            interface.driver,
            device_id([interface]),
            MODES.get(interface.mode, "other"),
            interface.up,
            interface.in_use,
            {band: bands[band] for band in BANDS if bands[band]},
            abilities.monitor,
            block[0] if block else None,
            domain[:2].decode() if domain else None,
        )
        try:
            check_not_taken(interface, present)
            interface.check_can_scan()
            if permissions.may_scan():
                report.scan_time = _time_scans(interface)
        except CardError as error:
            report.problems.append(Problem(error.problem, error.fix or "Try again in a moment."))
        for reply in netlink.dump(Command.GET_SCAN, IFINDEX=interface.index):
            entry = attributes(reply[Attribute.BSS])
            if SIGNAL_MBM in entry or SIGNAL_UNSPEC in entry:
                report.signal_units = "dBm" if SIGNAL_MBM in entry else "unspecified"
    if report.regulatory_domain == WORLD_DOMAIN:
        cause = "No country is set, so some channels are closed or slow."
        report.problems.append(Problem(cause, "Set yours, for example: sudo iw reg set DE"))
    return report


def _time_scans(interface: Interface) -> ScanTime:
    with ExitStack() as resources:
        card = ScanningCard(interface, Counter(), (), resources)
        probe = sorted(card.probeable)[:TIMED_CHANNELS]
        active = _seconds_per_channel(card, Request(probe=probe)) if probe else None
        passive = _seconds_per_channel(card, Request(listen=sorted(card.channels)[:TIMED_CHANNELS]))
    per_second = max(int(MOST_LISTENING_S / (active or passive)), 1)
    return ScanTime(active and round(active * 1e3, 1), round(passive * 1e3, 1), per_second)


def _seconds_per_channel(card: ScanningCard, request: Request) -> float:
    trouble = RadioError(f"{card.name} is busy with another program's scans.")
    for _ in range(ATTEMPTS):
        try:
            if took := card.hear(request, 0).took:
                return took / len(request.frequencies)
        except RadioError as error:
            trouble = error
    raise trouble
