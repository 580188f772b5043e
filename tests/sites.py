"""Small surveys, written out so that a test states only what matters to it."""

from collector import RadioMap
from collector.scans.table import Scans
from surveydb.records import Reading, Scan


def scan(levels, point=None, channels=None, **fields):
    """`levels` is {AP: dBm}; `channels` is {AP: MHz}."""
    readings = [Reading(ap, dbm, (channels or {}).get(ap)) for ap, dbm in levels.items()]
    return Scan(readings, point=point, **fields)


def small_map(places, samples=3, channels=None):
    """`places` is {Point: {AP: dBm}}. Algorithms are fitted when they are first used."""
    scans = [scan(levels, at, channels) for at, levels in places.items() for _ in range(samples)]
    return RadioMap.from_scans([Scans.of(scans)], prepare=())
