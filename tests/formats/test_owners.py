"""Made-up files with the shapes of people's own."""

import shlex

import pytest

from collector.formats import open_source
from surveydb.records import Point
from tests.formats.helpers import levels, scans_of

FIRST = "02:5a:00:00:00:01"
EXPECTED = {  # Options; scans, readings, APs and points; and a level of the first scan.
    "one-scan-split-by-repeated-bssid.txt": ("--point 1,1", (1, 6, 6, 1), FIRST, -51),
    "trailing-colon-bssid.csv": ("", (6, 24, 4, 3), FIRST, -47),
    "fixed-ssid-containing-iphone.csv": ("", (6, 30, 5, 3), FIRST, -46),
    "minus-99-for-unheard.xlsx": ("", (18, 48, 4, 3), "LabNorth", -44),
    "local-coordinates-named-lon-lat.csv": (
        "--column x=lon --column y=lat --units cm",
        (6, 14, 3, 3),
        "wap1",
        -48,
    ),
    "wigle-skipped-count-doubled.csv": ("", (3, 9, 3, 3), FIRST, -55),
    "two-time-columns.txt": ("--point 1,1", (1, 5, 5, 1), FIRST, -52),
    "headerless-levels-and-room.txt": ("--column point=6", (9, 45, 5, 3), "AP001", -57),
    "flat-json-readings.json": ("", (3, 9, 3, 3), FIRST, -49),
    "nested-json-scans.jsonl": ("", (3, 9, 3, 3), FIRST, -50),
    "scan-list-in-one-cell.csv": ("", (3, 9, 3, 3), FIRST, -54),
    "coordinates-under-other-names.csv": ("", (6, 18, 3, 3), "MAC1", -43),
    "logger-restart-joins-two-lines.csv": ("--skip-bad-lines", (3, 10, 4, 3), FIRST, -52),
    "marker-rows-between-points.xlsx": ("", (9, 27, 3, 3), "LabNorth", -42),
    "airodump.csv": ("--point study --column rssi=Power", (1, 4, 4, 1), FIRST, -58),
    "airport-scan.txt": ("--point study", (1, 3, 3, 1), FIRST, -59),
    "getsensordata-log.txt": ("", (3, 9, 3, 3), FIRST, -60),
    "wireshark-csv-export.csv": ("--point study --column ap=Source", (2, 4, 2, 1), FIRST, -41),
}


@pytest.fixture
def owners(shared):
    return shared / "samples/owners"


@pytest.mark.parametrize("name", EXPECTED)
def test_the_right_result(owners, run, name):
    options, counts, ap, level = EXPECTED[name]
    run("import", owners / name, *shlex.split(options))
    scans = scans_of("survey.db")
    aps = [reading.bssid for scan in scans for reading in scan.readings]
    points = {w for scan in scans for w in scan.waypoints} or {scan.point for scan in scans}
    assert (len(scans), len(aps), len(set(aps)), len(points)) == counts
    assert levels(scans[0])[ap] == level


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("local-coordinates-named-lon-lat.csv", "--column x=lon --column y=lat, with --units cm"),
        ("headerless-levels-and-room.txt", "--column point=6"),
        ("logger-restart-joins-two-lines.csv", "--skip-bad-lines"),
        ("capture-given-to-collector.pcap", "agent scan --from"),
    ],
)
def test_the_first_try_asks_for_what_is_needed(owners, run, name, advice):
    assert advice in run("import", owners / name, status=1).stderr


def test_details(owners):
    assert scans_of(owners / "two-time-columns.txt")[0].time == 1715938212
    assert scans_of(owners / "airport-scan.txt")[0].readings[0].ssid == "Back Room"
    assert scans_of(owners / "flat-json-readings.json")[0].point == Point(None, 0, 0, 1)
    assert scans_of(owners / "scan-list-in-one-cell.csv")[0].point == Point("pantry")
    for name in ("airodump.csv", "wireshark-csv-export.csv"):
        assert FIRST in levels(scans_of(owners / name)[0])
    wigle = open_source(owners / "wigle-skipped-count-doubled.csv")
    wigle.site()
    list(wigle.scans())
    assert wigle.readers[0].skipped.total() == 3
