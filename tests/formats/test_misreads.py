"""Tables that can be misread without a word. Each gives the clean result, or says what to give."""

import re
import shlex
from pathlib import Path

import pytest

from collector.formats import open_source
from surveydb.errors import UserError
from surveydb.records import Point
from surveydb.text import ap_id
from tests.formats.helpers import A, B, levels, scans_of

CLEAN = [dict(zip("abcde", range(-50 - n, -75 - n, -5), strict=True)) for n in range(3)]


def long_table(head, change):
    rows = [[f"{n},{ap},{rssi}" for ap, rssi in scan.items()] for n, scan in enumerate(CLEAN)]
    return f"{head},ap,rssi\n" + "\n".join(change(rows))


REPEATS = {
    "every row twice": lambda scans: [row for rows in scans for row in rows for _ in "12"],
    "an AP on two bands": lambda scans: [r for s in scans for r in [*s[:3], s[2] + ".5", *s[3:]]],
    "an AP again at the end": lambda scans: [r for s in scans for r in [*s, s[0] + ".5"]],
    "a row again": lambda scans: [r for s in scans for r in [*s[:4], s[0], s[4]]],
}
WITH_TIMES = {
    "every row three times": lambda scans: [row for rows in scans for row in rows for _ in "123"],
    "the file twice": lambda scans: [row for rows in scans * 2 for row in rows],
    "rows again at the end": lambda scans: [*sum(scans, []), *scans[0][:2]],  # noqa: RUF017
}


@pytest.mark.parametrize("head", ["time", "scan", "point"])
@pytest.mark.parametrize("repeat", REPEATS)
def test_a_repeat_does_not_split_a_scan(read, head, repeat):
    assert [levels(scan) for scan in read(long_table(head, REPEATS[repeat]))] == CLEAN


@pytest.mark.parametrize("head", ["time", "scan"])
@pytest.mark.parametrize("repeat", WITH_TIMES)
def test_rows_with_one_time_and_place_are_one_scan(read, head, repeat):
    assert [levels(scan) for scan in read(long_table(head, WITH_TIMES[repeat]))] == CLEAN


@pytest.mark.parametrize("filler", [-90, -99, -100, -105, -127, -1, 1, 255, -32768])
def test_a_filler_stands_apart(read, filler):
    rows = ["-60,?,-70", "?,-65,-72", "-61,?,", "?,?,-80"]
    scans = read("a,b,c\n" + "\n".join(rows).replace("?", str(filler)))
    assert [len(scan.readings) for scan in scans] == [2, 2, 1, 1]


@pytest.mark.parametrize("filler", [-99, -127, -1])
def test_a_filler_in_a_long_table(read, filler):
    rows = f"1,a,-60 1,b,{filler} 2,a,{filler} 2,b,-70 3,a,-61 3,b,{filler}"
    assert [len(scan.readings) for scan in read("scan,ap,rssi\n" + rows.replace(" ", "\n"))] == [
        1
    ] * 3


@pytest.mark.parametrize(
    "rows", ["-60,-104 -61,-70", "-60,-93 -61,-93 -62,-93", "-98,-99 -99,-97 -96,-99 -60,-98"]
)
def test_real_weak_readings_are_no_fillers(read, rows):
    assert {len(scan.readings) for scan in read("a,b\n" + rows.replace(" ", "\n"))} == {2}


def test_a_level_of_minus_110_survives_an_export(read):
    (scan,) = read("x,y,floor,building,device,time,point,zone,AP1,AP2\n1,2,,,,,,,-110,\n")
    assert levels(scan) == {"AP1": -110}


@pytest.mark.parametrize("text", [f"{A}:", "2:0:0:0:0:A", A.replace(":", r"\:")])
def test_an_address_has_one_spelling(read, text):
    assert ap_id(text) == A
    assert levels(read(f"{text},{B}\n-60,-70\n")[0]) == {A: -60, B: -70}


@pytest.mark.parametrize("text", ["1.23457E+11", "1,23457E+11", "02:00:00", "20000000001"])
def test_a_damaged_address_is_refused(read, text):
    with pytest.raises(UserError, match=r"line 4, column bssid: .* BSSID"):
        read(f"bssid;rssi\n{A};-60\n{B};-61\n{text};-62\n")


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("x,y (ft),AP1\n10,20,-60", Point(None, 3.048, 6.096)),
        ("x (cm),y (cm),z (m),AP1\n0,0,0,-60\n100,200,6,-60", Point(None, 1, 2, 2)),
        ("x (deg),y (deg),AP1\n8,50,-60\n8,50.001,-60", Point(None, 0, 111.2291)),
        ("lat,lon,AP1\n0,0,-60\n50,8,-60\n50.001,8,-60", Point(None, 0, 111.2291)),
        ("Etage,point,AP1\n2,hall,-60", Point("hall", None, None, 2)),
    ],
)
def test_positions_make_sense(read, content, last):
    assert read(content, floor_height=3)[-1].point == last


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        ("12:34.5", 754.5),
        ("45:10 12:34", 754),
        ("12:34", 45240),
        ("2024-03-05_00-00-01", 1709596801),
    ],
)
def test_clock_times(read, cells, last):
    assert read("time,AP1\n" + "".join(f"{cell},-60\n" for cell in cells.split()))[-1].time == last


ADVISED = {
    "degrees as x and y": "x,y,AP1\n8.0001,50.0001,-60\n8.0002,50.0003,-60\n",
    "metres as degrees": "lon,lat,AP1\n1.5,2,-60\n4,2,-60\n",
    "centimetres as degrees": "lon,lat,AP1\n450,400,-60\n900,400,-60\n",
    "a short year": "time,x,y,AP1\n24-03-05 10:00:00.5,1,2,-60\n24-03-05 10:00,1,5,-60\n",
    "four things": "time;x (px);y (px);AP1\n03/04/2024;1;2;-60\n03/04/2024;9;5;-6x\n"
    "03/04/2024;9;5;-61\n;;;1e3\n".replace(";;;1e3\n", ""),
    "no header": "1715938200 1.5 2 0 -60 100\n1715938201 3.5 2 1 -61 -70\n",
    "a long one with none": f"40000,hall,n,{A},-52,11\n"
    f"40000,hall,m,{B},-55,6\n49000,den,n,{A},-53,11\n",
    "no header, and noise": "boot\nhall,-60,-70\nden,-61,-71\nscan done\n",
    "percentages": "point,AP1,AP2\nhall,80,40\nden,100,20\n",
    "a column of qualities": "point,bssid,quality\nhall,a,80\nden,a,70\n",
    "two of a kind": "point,RSSI,rssi,bssid\nhall,-60,-61,a\nden,-60,-61,a\n",
    "UTF-16": "point,AP1\nhall,-60\nden,-61\n".encode("utf-16"),
    "Windows text": "point,AP1\ncafé,-60\nden,-61\n".encode("cp1252"),
    "a noisy log": b'\0\xfe\0\0"\x9c\0\0\0 boot:0x13\n'
    b'point,AP1\nhall,-60\n\0\0"\xff\nden,-61\nI (31) wifi\n',
}


@pytest.mark.parametrize("content", ADVISED.values(), ids=ADVISED)
def test_following_the_advice_of_one_run_works(run, content):
    Path("a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    said = run("import", "a.csv", status=1).stderr.replace("--scale,", "--scale 0.1,")
    options = {}
    for flag, value in re.findall(r"(--[a-z-]+)(?: (?!to )('.'|[\w=-]+(?:\.\d)?))?", said):
        options.setdefault((flag, "=" in value and value.partition("=")[0]), f"{flag} {value}")
    if ("--column", "longitude") in options:
        del options["--units", False]  # That is the other choice.
    run("import", "a.csv", *shlex.split(" ".join(options.values())))
    assert len({scan.point for scan in scans_of("survey.db")} - {None}) == 2


def test_a_short_year_is_not_guessed(read):
    with pytest.raises(
        UserError, match=r"--time-format dmy \(2005-03-24\) or .* ymd \(2024-03-05\)"
    ):
        read("time,AP1\n24-03-05,-60\n")
    assert read("time,AP1\n24-03-05,-60\n", time_format="ymd")[0].time == 1709596800


@pytest.mark.parametrize(
    "ssids", [('"a', "b", "c", 'd"'), ('"a', '"b', "c", '"d'), ("a,b", "", '"', "d")]
)
def test_ssids_that_nobody_quoted(read, ssids):
    rows = "".join(f"02:00:00:00:00:0{at},{ssid},-6{at}\n" for at, ssid in enumerate(ssids))
    (scan,) = read("MAC,SSID,RSSI\n" + rows)
    assert [(r.ssid or "", r.rssi) for r in scan.readings] == [
        *zip(ssids, range(-60, -64, -1), strict=True)
    ]


def test_skipped_lines_are_counted_and_an_option_is_not_skipped(run):
    Path("a.csv").write_text(
        "x,y,AP1\n1,2,-60\n-----\nPoint 2\n3,4,loud\n5,6,-61\nNEXT,NEXT,NEXT\n"
    )
    said = run("import", "a.csv", "--skip-bad-lines").stdout
    assert all(part in said for part in ("bad lines: 2", "marker rows: 2", "2 new scans"))
    Path("a.csv").write_text("x,y,AP1\n1,2,-60\nAP1,y,x\n-61,3,4\n")
    assert "another table" in run("import", "a.csv", "--skip-bad-lines", status=1).stderr


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"\x89PNG\r\n\x1a\n", "picture"),
        (b"\n\r\r\n", "agent scan --from"),
        (b"\x7fELF", "no format"),
    ],
)
def test_a_file_that_is_no_text_is_named_for_what_it_is(read, start, words):
    with pytest.raises(UserError, match=words):
        read(start + bytes(200))


def test_every_command_shows_the_notes(run):
    Path("a.csv").write_text("Ost,Nord,AP1\n1,2,-60\n4,2,-60\n")
    for command in ("export", "info"):
        assert "--column x=Ost --column y=Nord" in run(command, "a.csv").stderr
    assert "--column x=Ost --column y=Nord" in run("build", "a.csv", status=1).stderr


def test_device_selects(run):
    Path("a.csv").write_text("device,AP1\ncart7,-60\ncart8,-61\n,-62\n")
    assert [levels(scan) for scan in scans_of("a.csv", device="cart7")] == [
        {"AP1": -60},
        {"AP1": -62},
    ]
    Path("a.csv").write_text("device,AP1\ncart7,-60\n")
    assert "choose from cart7" in run("export", "a.csv", "--device", "cart", status=1).stderr


@pytest.mark.parametrize(
    "option",
    ["--sheet s", "--time-format s", "--floor-height 3", "--ignore w", "--floor 2", "--point hall"],
)
def test_an_option_that_would_do_nothing_is_refused(run, option):
    Path("a.csv").write_text("x,y,floor,AP1\n1,2,1,-60\n1,2,2,-60\n")
    assert re.search(
        "leave it out|no column", run("import", "a.csv", *option.split(), status=1).stderr
    )


def test_an_option_need_suit_only_one_file(run):
    Path("a.csv").write_text("Desk,AP1\n7,-60\n")
    Path("aps.csv").write_text("ap,x,y\nAP1,10,0\n")
    run("import", "a.csv", "aps.csv", "--column", "point=Desk", "--units", "ft", "--floor", "1")
    assert open_source("survey.db").site().ap_positions == {"AP1": Point(None, 3.048, 0, 1)}
    assert "leave it out" in run("export", "survey.db", "--units", "ft", status=1).stderr
