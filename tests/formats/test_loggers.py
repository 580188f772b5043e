"""Made-up files with the habits of people's own loggers."""

import json
from pathlib import Path

import pytest

from collector.maps.radiomap import RadioMap
from surveydb.errors import UserError
from surveydb.records import Odometry, Point
from tests.formats.helpers import A, B, levels

C = "02:00:00:00:00:0c"
SCANS = [{A: -50 - n, B: -60, C: -70} for n in range(3)]


def test_a_log_sorted_by_ap_with_repeats_has_a_scan_for_each_time(read):
    rows = [
        f"hall,{ap}:,{scan[ap] - weaker},2026-02-10 15:00:1{n}\n"
        for ap in (A, B, C)
        for n, scan in enumerate(SCANS)
        for weaker in (0, 0, 9)[: 1 + 2 * (ap == A)]
    ]
    assert list(map(levels, read("Room,BSSID,RSSI(dBm),Time\n" + "".join(rows)))) == SCANS


def test_steady_scans_within_one_minute_stay_apart(read):
    rows = [f"2024-03-05 10:07,{ap},{rssi}\n" for scan in SCANS for ap, rssi in scan.items()]
    assert list(map(levels, read("time,bssid,rssi\n" + "".join(rows)))) == SCANS


@pytest.mark.parametrize("step", [0.01, 0.3, 0.7, 2])
def test_readings_that_were_sent_one_by_one(read, step):
    scans = [*SCANS, {"02:00:00:00:00:0d": -80}]
    rows = [
        f"{1700000000 + 35 * n + step * at},{ap},{rssi}\n"
        for n, scan in enumerate(scans)
        for at, (ap, rssi) in enumerate(scan.items())
    ]
    assert list(map(levels, read("time,mac,rssi\n" + "".join(rows)))) == scans


def test_a_log_of_the_connected_ap_has_a_scan_in_each_row(read):
    rows = [f"{n + 1},{(A, B, C)[n // 4]},-60\n" for n in range(12)]
    assert [scan.time for scan in read("time,mac,rssi\n" + "".join(rows))] == [*range(1, 13)]


@pytest.mark.parametrize(
    "cell",
    [
        "Tue Mar 05 01:00:00 GMT+01:00 2024",
        "Mon Mar 04 2024 19:00:00 GMT-0500 (Eastern Standard Time)",
        "2024-03-05 08:00:00 UTC+8",
    ],
)
def test_a_zone_that_is_counted_from_greenwich(read, cell):
    assert read(f"time,AP1\n{cell},-60\n")[0].time == 1709596800


def test_a_geolocation_request_has_ages_in_milliseconds(read):
    heard = [{"macAddress": ap, "signalStrength": -60, "age": 2000} for ap in (A, B)]
    (scan,) = read(json.dumps({"wifiAccessPoints": heard}))
    assert [reading.age for reading in scan.readings] == [2, 2]


@pytest.mark.parametrize(("filler", "rows"), [(-99, 2), (-95, 20)])
def test_a_column_of_nothing_but_the_filler(read, filler, rows):
    scans = read("a,b\n" + "".join(f"-{50 + n},{filler}\n" for n in range(rows)))
    assert list(map(levels, scans)) == [{"a": -50 - n} for n in range(rows)]


def test_airport_lists_ad_hoc_networks_in_the_same_scan(read):
    header = "    SSID BSSID             RSSI CHANNEL HT CC SECURITY\n"
    first, second = (f"     net {ap} -60  6       Y  -- NONE\n" for ap in (A, B))
    scans = read(f"{header}{first}\n1 IBSS network found:\n{header}{second}" * 2)
    assert list(map(levels, scans)) == [{A: -60, B: -60}] * 2


@pytest.mark.parametrize(
    ("content", "ssid"),
    [
        (f"SSID|BSSID|Strength|FastRoaming\nn|{A}|-50dBm|\nBar|Guest|{B}|-60dBm|\n", "Bar|Guest"),
        (f"MAC,SSID,RSSI,lat,lon\n{A},n,-50,50,8\n{B},Bar,Guest,-60,50,8\n", "Bar,Guest"),
        (f"room,bssid,ssid,rssi\nhall,{A},n,-50\nhall,{B},Bar,Guest,-60\n", "Bar,Guest"),
        (f"BSSID, Power, ESSID, Key\n{A}, -50, n, \n{B}, -60, Bar,Guest, \n", "Bar,Guest"),
        (f"bssid,rssi,ssid,channel\n{A},-50,n,6,\n{B},-60,Bar,6,\n", "Bar"),
    ],
)
def test_an_ssid_may_hold_the_separator(read, content, ssid):
    (scan,) = read(content)
    assert (levels(scan), scan.readings[1].ssid) == ({A: -50, B: -60}, ssid)


@pytest.mark.parametrize(
    "content",
    [
        f"x,y,ssid,bssid,rssi\n1,2,n,{A},-50\n1,5,2,n,{B},-60\n",
        f"bssid,ssid,rssi,x,y\n{A},n,-50,1,2\n{B},n,-60,1,5,2\n",
    ],
)
def test_a_broken_place_is_not_taken_for_a_part_of_the_ssid(read, content):
    with pytest.raises(UserError, match="line 3 has 6 cells"):
        read(content)


@pytest.mark.parametrize("header", ["east,north,bssid1,rssi1,bssid2,rssi2\n", ""])
def test_readings_in_pairs_of_cells(read, header):
    columns = {"x": "east", "y": "north"} if header else {"x": "1", "y": "2"}
    scans = read(f"{header}1,2,{A},-50,{B},-60\n3,4,{C},-70,,\n", columns=columns)
    assert [(scan.point, levels(scan)) for scan in scans] == [
        (Point(None, 1, 2), {A: -50, B: -60}),
        (Point(None, 3, 4), {C: -70}),
    ]


def test_the_address_of_a_device_is_no_reading(read):
    (scan,) = read(f"device,x,y,bssid,rssi\n{C},-12,3,{A},-50\n")
    assert (scan.device, scan.point, levels(scan)) == (C, Point(None, -12, 3), {A: -50})


@pytest.mark.parametrize("aps", ["AP1\n{}", "ap,rssi\n{}AP1,"])
def test_odometry_is_no_place_and_no_level(read, aps):
    (scan,) = read("odom_x,odom_y," + aps.format("-30.5,-40,") + "-60\n")
    assert (scan.odometry, scan.point, levels(scan)) == (Odometry(-30.5, -40), None, {"AP1": -60})


def test_scans_of_an_export_that_share_a_short_id_stay_apart(read):
    rows = "1,,p,,,5,a,-50\n1,,q,,,5,a,-51\n1,,q,,,6,a,-52\n"
    scans = read("scan,visit,device,boot,monotonic,time,ap,rssi\n" + rows)
    assert [(scan.id, levels(scan)) for scan in scans] == [("1", {"a": -50 - n}) for n in range(3)]


def test_advice_names_both_axes_and_the_order_of_dates(run):
    rows = "".join(f"{n},1,03/04/2024 10:0{n},-60\n" for n in range(4))
    Path("a.csv").write_text("PosA,PosB,when,AP1\n" + rows)
    advice = "--column time=when --column x=PosA --column y=PosB --time-format dmy"
    assert f"{advice} (or mdy)" in run("import", "a.csv", "--dry-run").stdout
    assert "4 with a position" in run("import", "a.csv", *advice.split()).stdout


@pytest.fixture
def site_map():
    Path("a.csv").write_text("x,y,AP1,AP2\n0,0,-50,-70\n5,0,-70,-50\n")
    RadioMap.build("a.csv", prepare=()).save("site.map")


@pytest.mark.parametrize("command", ["build -o other.map --units ft", "info --device cart"])
def test_options_for_reading_are_refused_for_a_map(run, site_map, command):
    assert "site.map is a map" in run(*command.split(), "site.map", status=1).stderr


def test_workers_pass_on_what_they_left_out(run, site_map):
    Path("in").mkdir()
    for name in "ab":
        Path(f"in/{name}.csv").write_text("AP1,AP2,colour\n-50,-70,red\n")
    Path("in/notes.txt").write_text("Monday")
    said = run("locate", "site.map", "in", "-o", "out", "-j", "2").stderr
    assert "2 files: columns left out: colour" in said
    assert "notes.txt: skipped" in said
