"""A simulated card and clock, which run the real loop and planner without waiting."""

from collections import Counter

from agent.clock import Clock
from agent.radios.cards import Result
from agent.radios.live import LiveRadio
from agent.radios.memory import Memory
from surveydb.records import Reading

LOW_BAND = list(range(2412, 2473, 5))
HIGH_BAND = [*range(5180, 5321, 20), *range(5500, 5721, 20), *range(5745, 5826, 20)]
RADAR = set(range(5260, 5721, 20))
TWELVE_CHANNELS = [2412, 2437, 2462, 5180, 5200, 5220, 5240, 5745, 5765, 5785, 5805, 5825]


class SimulatedClock(Clock):
    def __init__(self):
        self.time, self.offset = 1000.0, 1.7e9

    def now(self):
        return self.time

    def sleep_until(self, moment):
        self.time = max(self.time, moment)

    def wall(self):
        return self.time + self.offset

    def boot(self):
        return "simulated"


def steady(frequencies, per_channel=1):
    """The air of a site whose first channels are the strongest."""
    air = {
        frequency: [(f"02:00:00:{i:02x}:00:{n:02x}", -40.0 - i, "net") for n in range(per_channel)]
        for i, frequency in enumerate(frequencies)
    }
    return lambda frequency: air.get(frequency, ())


class SimulatedCard:
    """`air(frequency)` gives BSSID, dBm and SSID of what is on a channel now."""

    name = "sim0"

    def __init__(self, clock, air, active=0.065, passive=0.113, overhead=0.01):
        self.clock, self.air = clock, air
        self.active, self.passive, self.overhead = active, passive, overhead
        self.channels = {*LOW_BAND, *HIGH_BAND}
        self.probeable = self.channels - RADAR
        self.before = lambda: None  # Lets a test fail or stall the next request.

    def find_channels(self):
        pass

    def begin_visit(self):
        pass

    def hear(self, request, until):
        self.before()
        start, found = self.clock.time, []
        self.clock.time += self.overhead * len(request.commands(self.probeable))
        for frequency in request.frequencies:
            probed = frequency in request.probe and frequency in self.probeable
            self.clock.time += self.active if probed else self.passive
            found += [
                (bssid, dbm, frequency, self.clock.time, ssid)
                for bssid, dbm, ssid in self.air(frequency)
                if ssid or not probed
            ]
        end = self.clock.time
        readings = [Reading(b, dbm, f, end - time, ssid) for b, dbm, f, time, ssid in found]
        return Result(end, readings, set(request.frequencies), end - start)


class SimulatedRadio(LiveRadio):
    def __init__(self, air, memory=None, interval=None, **speeds):
        self.clock, self.messages, self.memory = SimulatedClock(), [], memory or Memory()
        self.card = SimulatedCard(self.clock, air, **speeds)
        said = self.messages.append
        super().__init__(
            [self.card], "simulated", Counter(), said, self.memory, self.clock, interval
        )
