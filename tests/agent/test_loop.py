"""The once-a-second loop and its planner, on a simulated card."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.radios.base import RadioError
from agent.radios.cards import Request, Result
from agent.radios.memory import Memory, load_memory, save_memory
from agent.radios.planning import Planner
from agent.radios.timing import Timing
from surveydb.records import Reading
from tests.agent.simulated import (
    HIGH_BAND,
    LOW_BAND,
    TWELVE_CHANNELS,
    SimulatedCard,
    SimulatedRadio,
    steady,
)

THREE = [2412, 2437, 5180]
SLOW = {"active": 0.21, "passive": 0.21}


def heard_on(scans):
    return {reading.frequency for scan in scans for reading in scan.readings}


def warmed(air, **speeds):
    radio = SimulatedRadio(air, **speeds)
    list(radio.scans(duration=20))
    return radio


def test_one_sweep_finds_the_channels_and_the_next_run_starts_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("SUDO_UID", raising=False)
    cold = SimulatedRadio(steady(THREE))
    first, *later = cold.scans(5)
    assert set(first.frequencies) == cold.card.channels
    assert [scan.frequencies for scan in later] == [tuple(THREE)] * 4
    save_memory("card", cold.memory)

    warm = SimulatedRadio(steady(THREE), load_memory("card"))
    start = warm.clock.now()
    scan = next(warm.scans())
    assert heard_on([scan]) == set(THREE)
    assert scan.monotonic - start < 1

    (tmp_path / "wifiloc/card.json").write_text("{cut")
    assert load_memory("card") == Memory()


@pytest.mark.parametrize("samples", [1, 3, 30])
def test_every_visit_covers_all_channels(samples):
    radio = warmed(steady(THREE))
    radio.card.air = steady([*THREE, 5700])  # The next floor.
    scans = list(radio.scans(samples, sweep=True))
    assert len(scans) == samples
    assert set().union(*(scan.frequencies for scan in scans)) == radio.card.channels
    assert 5700 in heard_on(scans)
    assert radio.elapsed_s == samples


def test_in_another_building_the_first_scan_sweeps_again():
    radio = warmed(steady([5500]))
    radio.card.air = steady([5700])
    assert heard_on(radio.scans(1)) == {5700}


def test_silence_is_still_a_scan_a_second():
    scans = list(SimulatedRadio(steady([])).scans(duration=20))
    assert len(scans) == 20
    assert all(scan.frequencies and not scan.readings for scan in scans)


def test_a_hidden_network_is_listened_for():
    radio = SimulatedRadio(lambda frequency: [("a", -50, "")] if frequency == 2437 else [])
    assert all(scan.readings for scan in radio.scans(30))


def test_channels_that_do_not_fit_take_turns_and_samples_count_rotations():
    radio = warmed(steady(TWELVE_CHANNELS), **SLOW)
    scans = list(radio.scans(30))
    assert 90 <= len(scans) <= 100
    assert radio.elapsed_s == pytest.approx(len(scans), abs=0.5)
    visits = Counter(reading.frequency for scan in scans for reading in scan.readings)
    assert min(visits[frequency] for frequency in TWELVE_CHANNELS) >= 30
    for last in scans[4:]:
        joined = [scan for scan in scans if 0 <= last.monotonic - scan.monotonic <= 4]
        assert heard_on(joined) == set(TWELVE_CHANNELS)


@pytest.mark.parametrize("speeds", [{}, SLOW])
def test_with_an_interval_each_scan_holds_all_channels_in_use(speeds):
    radio = SimulatedRadio(steady(TWELVE_CHANNELS), interval=30, **speeds)
    _, *scans = radio.scans(duration=600)
    assert len(scans) == 19
    assert all(heard_on([scan]) == set(TWELVE_CHANNELS) for scan in scans)
    assert all(27 < b.monotonic - a.monotonic < 33 for a, b in pairwise(scans))
    assert max(reading.age for scan in scans for reading in scan.readings) < 5
    assert len(list(radio.scans(duration=1))) == 1


def test_a_card_with_no_time_to_spare_still_finds_a_new_access_point():
    radio = warmed(steady(TWELVE_CHANNELS), **SLOW)
    radio.card.air = steady([*TWELVE_CHANNELS, 5700])
    assert 5700 in heard_on(radio.scans(duration=150))


def test_with_too_many_channels_the_useful_ones_come_round_most():
    channels = LOW_BAND + HIGH_BAND
    scans = list(warmed(steady(channels), **SLOW).scans(duration=200))
    visits = Counter(frequency for scan in scans for frequency in scan.frequencies)
    assert min(visits[f] for f in channels[:12]) > 10 * max(visits[f] for f in channels[20:]) > 0


@given(
    active=st.floats(0.005, 0.3),
    passive=st.floats(0.1, 0.3),
    overhead=st.floats(0, 0.4),
    in_use=st.lists(st.sampled_from(LOW_BAND + HIGH_BAND), min_size=1, unique=True),
)
def test_a_minute_gives_sixty_scans_whatever_the_card(active, passive, overhead, in_use):
    radio = SimulatedRadio(steady(in_use), active=active, passive=passive, overhead=overhead)
    assert 59 <= len(list(radio.scans(duration=60))) <= 61


def test_the_plan_follows_a_card_that_slows_down():
    radio = warmed(steady(TWELVE_CHANNELS))
    radio.card.active = radio.card.passive = 0.17  # It has connected.
    scans = list(radio.scans(duration=60))
    assert scans[-1].monotonic - scans[-31].monotonic == pytest.approx(30, abs=0.5)


def test_one_stall_is_not_taken_for_a_slow_card():
    timing = Timing()
    for took in [0.4] * 10 + [5]:
        timing.learn((1, 6, 0), took)
    assert timing.expect((1, 6, 0)) < 0.5


def test_two_cards_share_the_channels_and_keep_their_share():
    cards = [SimulatedCard(None, None), SimulatedCard(None, None)]
    cards[1].channels = set(HIGH_BAND)
    planner = Planner(cards, Memory())
    readings = [Reading(str(f), -50, f, 0, "net") for f in TWELVE_CHANNELS]
    planner.learn(0, Request(), Result(0, readings, set(TWELVE_CHANNELS)))
    shares = [[set(request.probe) for request in planner.plan(t, 0.9, t + 0.9)] for t in (1, 2)]
    assert shares[0] == shares[1]
    assert [len(share) for share in shares[0]] == [6, 6]
    assert shares[0][1] <= set(HIGH_BAND)


def failing(times):
    left = iter(range(times))

    def before():
        if next(left, None) is not None:
            raise RadioError("sim0 is busy.")

    return before


@pytest.mark.parametrize("make", [SimulatedRadio, warmed])
def test_trouble_is_told_once_and_waited_out(make):
    radio = make(steady(THREE))
    radio.card.before = failing(3)
    scans = list(radio.scans(5))
    assert len({scan.id for scan in scans}) == len({scan.monotonic for scan in scans}) == 5
    assert radio.messages.count("Waiting: sim0 is busy.") == 1


@pytest.mark.parametrize("make", [SimulatedRadio, warmed])
@pytest.mark.parametrize("limit", [{"samples": 5}, {"duration": 5}])
def test_a_run_of_a_given_length_gives_up(make, limit):
    radio = make(steady(THREE))
    radio.card.before = failing(1000)
    with pytest.raises(RadioError, match="sim0 is busy"):
        list(radio.scans(**limit))


def test_an_endless_run_never_gives_up():
    radio = warmed(steady(THREE))
    radio.card.before = failing(1000)
    assert next(radio.scans()).readings


@pytest.mark.parametrize("while_listening", [False, True])
def test_suspend_and_a_jumping_clock_bring_no_burst_and_no_stale_reading(while_listening):
    radio = warmed(steady(THREE))

    def suspend():
        radio.clock.time += 3600
        radio.clock.offset -= 86400
        radio.card.before = lambda: None

    scans = []
    for scan in radio.scans(8):
        scans.append(scan)
        if len(scans) == 3 and while_listening:
            radio.card.before = suspend
        elif len(scans) == 3:
            suspend()
    assert len(scans) == 8
    assert all(b.monotonic - a.monotonic > 0.2 for a, b in pairwise(scans))
    assert scans[-1].monotonic - scans[3].monotonic == pytest.approx(4, abs=0.7)
    assert max(reading.age for scan in scans for reading in scan.readings) < 1
