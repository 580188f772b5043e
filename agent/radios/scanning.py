"""A card that scans over nl80211, and shares the radio with other programs."""

import errno
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing, suppress

from agent.capture.elements import parse_elements
from agent.clock import now
from agent.radios import permissions
from agent.radios.base import CardError, RadioError
from agent.radios.cards import Request, Result
from agent.radios.interfaces import ONLY_LISTENED_TO, Interface, find_again, usable_channels
from agent.radios.nl80211 import Attribute, Attributes, Command, Nl80211, attributes, number
from agent.readings import CUT_ELEMENT, NO_SIGNAL, Readings
from surveydb.records import WEAKEST_DBM

BSSID, FREQUENCY, ELEMENTS, SIGNAL_MBM, SIGNAL_UNSPEC, SEEN_MS_AGO = 1, 2, 6, 7, 8, 10
LAST_SEEN_BOOTTIME = 15

SCAN_TIMEOUT_S = 6.0  # A request is planned to take one second.
BUSY_WAIT_S = 1.0
EVENT_DELAY_S = 1.0  # Another program's scan may have begun this long before we read of it.
RECHECK_S = 30.0  # A new country opens channels, as Intel's first scan opens 6 GHz.
JIFFY_S = 0.01  # The step in which the kernel counts an entry's age.


class ScanningCard:
    """The kernel answers a scan with its whole cache, so readings are picked by their times."""

    def __init__(
        self,
        interface: Interface,
        skipped: Counter[str],
        only: Collection[int],
        resources: ExitStack,
    ) -> None:
        interface.check_can_scan()
        self.name, self._interface, self._only = interface.name, interface, only
        self._skipped, self._readings = skipped, Readings(skipped)
        self._netlink = resources.enter_context(closing(Nl80211()))
        self._events = resources.enter_context(closing(Nl80211("scan")))
        self.channels, self.probeable = usable_channels(interface, self._netlink, only)
        self._recheck_at = 0.0
        self._was_off = False  # A card that was unplugged or blocked comes back in the down state.
        self._fresh_since = now()  # Anything older was stored already, or heard at another place.
        self._started: float | None = None  # Of the running scan, if we saw it begin.

    def begin_visit(self) -> None:
        self._drain()
        self._fresh_since, self._started = now(), None

    def hear(self, request: Request, until: float) -> Result:
        try:
            result = self._scan(request)
            if now() >= self._recheck_at:
                self._add_opened_channels()
            return result
        except PermissionError:
            raise CardError(
                f"no permission to scan on {self.name}.", f"Run: {permissions.with_sudo()}"
            ) from None
        except OSError as error:
            self._recover()
            raise RadioError(f"{self.name} could not scan: {error.strerror or error}.") from None

    def _add_opened_channels(self) -> None:
        """A channel that has closed is dropped by the scan that misses it."""
        self._recheck_at = now() + RECHECK_S
        channels, self.probeable = usable_channels(self._interface, self._netlink, self._only)
        self.channels |= channels

    def overhear(self, timeout: float) -> Result | None:
        """Wait for the end of another program's scan, and return what is new in it."""
        deadline = now() + timeout
        while ended := self._next_end(deadline):
            started, frequencies = ended
            since = max(self._fresh_since, (started or 0) - EVENT_DELAY_S)
            heard = self._results(since, frequencies & self.channels)
            if started is None:  # It may have passed some of its channels before we came.
                heard.frequencies = {r.frequency for r in heard.readings if r.frequency}
            if heard.frequencies:
                return heard
        return None

    def _scan(self, request: Request) -> Result:
        self._drain()
        start, listened, finished = now(), set[int](), True
        probe = [frequency for frequency in request.probe if frequency not in ONLY_LISTENED_TO]
        listen = [frequency for frequency in request.frequencies if frequency not in probe]
        for frequencies, ssids in ((probe, {"SCAN_SSIDS": [""]}), (listen, {})):
            if not frequencies:
                continue
            if not self._trigger(SCAN_FREQUENCIES=frequencies, **ssids):
                finished = False
                break
            listened |= self._await_own_scan()
        if listened:
            heard = self._results(start, listened & self.channels)
            if finished:
                self.channels -= set(request.frequencies) - listened  # They were just disabled.
                heard.took = now() - start
            return heard
        if overheard := self.overhear(BUSY_WAIT_S):
            return overheard
        raise RadioError(f"{self.name} is busy with another program's scan.")

    def _trigger(self, **settings: object) -> bool:
        try:
            self._netlink.call(Command.TRIGGER_SCAN, IFINDEX=self._interface.index, **settings)
        except OSError as error:
            if error.errno in (errno.EBUSY, errno.EAGAIN):  # brcmfmac says the latter.
                return False
            raise
        return True

    def _await_own_scan(self) -> set[int]:
        deadline, self._started = now() + SCAN_TIMEOUT_S, None
        while ended := self._next_end(deadline):
            started, frequencies = ended
            if started is None:
                continue  # This is the end of the scan before ours.
            if not frequencies:
                raise InterruptedError(errno.EINTR, "the scan was aborted")
            return frequencies
        with suppress(OSError):
            self._netlink.call(Command.ABORT_SCAN, IFINDEX=self._interface.index)
        raise TimeoutError(errno.ETIMEDOUT, f"no result came within {SCAN_TIMEOUT_S:g} s")

    def _next_end(self, deadline: float) -> tuple[float | None, set[int]] | None:
        """Wait for any scan to end. Return its start and its frequencies: none if it aborted."""
        while event := self._events.event(deadline - now()):
            command, details = event
            if number(details.get(Attribute.IFINDEX, b"")) != self._interface.index:
                continue
            if command == Command.TRIGGER_SCAN:
                self._started = now()
            elif command in (Command.NEW_SCAN_RESULTS, Command.SCAN_ABORTED):
                started, self._started = self._started, None
                listed = attributes(details.get(Attribute.SCAN_FREQUENCIES, b"")).values()
                return started, set(map(number, listed if command != Command.SCAN_ABORTED else ()))
        return None

    def _drain(self) -> None:
        while self._next_end(0):
            self._fresh_since = now()

    def _results(self, since: float, frequencies: set[int]) -> Result:
        self._fresh_since = time = now()
        # Without this flag, the kernel hides the 6 GHz APs that the card may not join.
        everything = {"IFINDEX": self._interface.index, "BSS_DUMP_INCLUDE_USE_DATA": True}
        replies = self._netlink.dump(Command.GET_SCAN, **everything)
        self._keep_fresh((attributes(r[Attribute.BSS]) for r in replies), since, time, frequencies)
        return Result(time, self._readings.take(), frequencies)

    def _keep_fresh(
        self, entries: Iterable[Attributes], since: float, time: float, frequencies: set[int]
    ) -> None:
        for entry in entries:
            if seen := number(entry.get(LAST_SEEN_BOOTTIME, b"")):
                age = time - seen / 1e9
            else:  # Not every driver sets it.
                age = number(entry[SEEN_MS_AGO]) / 1e3 + JIFFY_S
            frequency = number(entry[FREQUENCY])
            if age > time - since or frequency not in frequencies or BSSID not in entry:
                continue
            dbm = number(entry.get(SIGNAL_MBM, b""), signed=True) / 100
            if SIGNAL_UNSPEC in entry:
                raise CardError(
                    f"the driver of {self.name} gives signal levels in no known unit, which "
                    "cannot be mapped.",
                    "Use another adapter.",
                )
            if not WEAKEST_DBM <= dbm < 0:
                self._skipped[NO_SIGNAL] += 1
                continue
            elements = parse_elements(entry.get(ELEMENTS, b""), entry[BSSID], frequency)
            if elements.cut_off:
                self._skipped[CUT_ELEMENT] += 1
            self._readings.add(entry[BSSID], elements.ssid, dbm, frequency, age)

    def _recover(self) -> None:
        """Find out why a scan failed, and get ready for the next. Raises what is still wrong."""
        was_off, self._was_off = self._was_off, True
        found = find_again(self._interface)
        found.check_unblocked()
        replugged, self._interface = found.index != self._interface.index, found
        with suppress(OSError):
            if (was_off or replugged) and not found.up:
                found.change(state="up")
            self._was_off = False
            self.channels, self.probeable = usable_channels(found, self._netlink, self._only)
        found.check_can_scan()
