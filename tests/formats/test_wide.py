import csv
import gzip
import io
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.formats import open_source
from collector.formats.tables.blocks import Coded, Sparse
from surveydb.errors import UserError
from surveydb.pointlist import read_points
from surveydb.records import Point
from surveydb.site import Georeference
from surveydb.tables import cells
from tests.formats.helpers import A, B, essence, levels, visits

HEADER = f"x,y,floor,building,device,time,point,{A},{B}\n"
ROWS = "1.5,2,1,Main,pi,1710410400,hall,-61,\n1200.25,-3,-1,Main,pi,1710410401,café,-62,-70.5\n"
CLEAN = HEADER + ROWS
EXPECTED = [
    (Point("hall", 1.5, 2, 1, "Main"), "pi", 1710410400, {A: -61}),
    (Point("café", 1200.25, -3, -1, "Main"), "pi", 1710410401, {A: -62, B: -70.5}),
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "decimal comma": EUROPEAN,
    "thousands": EUROPEAN.replace("1200,25", "1.200,25"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "padded": CLEAN.replace(",", " , "),
    "upper case": HEADER.upper() + ROWS,
    "dashes in addresses": HEADER.replace(":", "-") + ROWS,
    "bare addresses": HEADER.replace(":", "") + ROWS,
    "named addresses": CLEAN.replace(A, f"Guest ({A})"),
    "other names": CLEAN.replace("x,y,floor", "Pos X (m),pos_y,Level"),
    "title": "Survey of floor 1\nDevice,pi\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "units": HEADER + "m,m,,,,s,,dBm,dBm\n" + ROWS,
    "empty rows": HEADER + "\n,,,,,,,,\n  \n" + ROWS + ",,,,,,,,\n\n",
    "two files in one": HEADER + ROWS.replace("\n", "\n" + HEADER, 1),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "minus sign": HEADER + ROWS.replace("-", "−"),
    "basement": CLEAN.replace(",-1,", ",B1,"),
    "building in capitals": CLEAN.replace("-1,Main", "-1,MAIN"),
    "milliseconds": CLEAN.replace("400,", "400000,").replace("401,", "401000,"),
    **{f"unheard {v}": CLEAN.replace("-61,", f"-61,{v}") for v in (100, 0, -110, -200, "NaN")},
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_as_people_save_it_gives_the_clean_result(read, content):
    assert essence(read(content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1,2,-61,-70\n1,3,-62,-71\n", "needs a header"),
        (CLEAN.replace("-70.5", "70"), f"line 3, column {B}: '70' is not a level"),
        (CLEAN.replace("-70.5", "#DIV/0!"), "line 3.*not a number"),
        (CLEAN.replace("1.5", "1,5").replace("-61,", "-61,-7"), "line 2 has 10 cells"),
        (CLEAN[:-8], "line 3 has 8 cells"),
        (CLEAN.replace("1200.25", '"1,200"'), "line 3.*fraction or thousands"),
        (EUROPEAN.replace("1200,25", "1.200"), "line 3.*fraction or thousands"),
        (CLEAN.replace("1.5,2", "1.5,"), "line 2: only one of x and y"),
        (CLEAN.replace(",-1,", ",,"), "line 3: the floor is missing"),
        (CLEAN.replace(",-1,", ",1.5,"), "line 3: '1.5' is not a floor"),
        (CLEAN.replace("café", "Total"), "line 3: Total is a summary"),
        (CLEAN.replace(B, A.upper()), "both the AP"),
        (CLEAN.replace("x,y", "x,w"), "x but no y"),
        (CLEAN.replace("1710410400", "03/04/2024"), "line 2.*day or the month first"),
        ("time,AP1\n45365.5,-60\n", "spreadsheet's date or seconds"),
        ("x,y,z,AP1\n0,0,1,-60\n0,0,4.5,-60\n", "line 3: z spans several floors"),
        ("x (px),y (px),AP1\n0,0,-60\n", "--scale"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (gzip.compress(CLEAN.encode())[:-12], "cut off"),
    ],
)
def test_an_unclear_table_gets_the_line_and_the_cause(read, content, message):
    with pytest.raises(UserError, match=f"input.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize("aps", ["AP1,AP2", "lobby,hall"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", "0 1 2"),
        ("id", "0 100 2"),
        ("remark", "ok -60 door"),
        ("heading", "-90 -45 -90"),
        ("Mag Z", "-41 -43 -40"),
        ("noise_dbm", "-92 -95 -91"),
        ("kurs", "-170 120 -60"),
        ("slope", "-1 -3 -2"),
    ],
)
def test_an_extra_column_is_no_ap(read, aps, name, values):
    rows = [f"{value},{at},0,-60,-70\n" for at, value in enumerate(values.split())]
    scans = read(f"{name},x,y,{aps}\n" + "".join(rows))
    assert [list(levels(scan)) for scan in scans] == [aps.split(",")] * 3


def test_beside_evident_aps_a_column_of_levels_needs_a_likely_name(read):
    (scan,) = read(f"{A},theta,hall router,ap:attic\n-60,-45,-70,-80\n")
    assert levels(scan) == {A: -60, "hall router": -70, "attic": -80}


def test_the_connected_ap_does_not_make_a_table_long(read):
    (scan,) = read(f"bssid,rssi,{A},{B}\n{A},-59,-60,-70\n")
    assert levels(scan) == {A: -60, B: -70}


def test_an_ap_with_any_name_may_first_be_heard_late(read):
    scans = read("room,lobby,attic\n" + "a,-60,\n" * 200_000 + "b,,-70\n")
    assert (len(scans), levels(scans[-1])) == (200_001, {"attic": -70})


def test_an_empty_row_is_a_scan_where_rows_hold_only_levels(read):
    assert [levels(scan) for scan in read("AP1,AP2\n-60,\n,\n,-70\n")] == [
        {"AP1": -60},
        {},
        {"AP2": -70},
    ]


def test_the_weakest_level_is_a_filler_only_in_a_table_without_gaps(read):
    assert levels(read("AP1,AP2\n-60,-100\n-100,-70\n")[0]) == {"AP1": -60}
    assert levels(read("AP1,AP2\n-60,-100\n,-70\n")[0]) == {"AP1": -60, "AP2": -100}


@pytest.mark.parametrize(
    ("content", "options", "point"),
    [
        ("x,y,AP1\n10,20,-60", {"units": "ft"}, Point(None, 3.048, 6.096)),
        ("x_ft,y_ft,AP1\n10,20,-60", {}, Point(None, 3.048, 6.096)),
        ("x,y,AP1\n10,20,-60", {"scale": 0.1, "image_height": 50}, Point(None, 1, 3)),
        ("x,y,z,AP1\n1,2,7.4,-60", {"floor_height": 3.7}, Point(None, 1, 2, 2)),
        ("u,v,AP1\n1,2,-60", {"columns": {"x": "V", "y": "u"}}, Point(None, 2, 1)),
        ("Room,AP1\nhall,-60", {"floor": 2, "building": "B"}, Point("hall", None, None, 2, "B")),
        ("x,y,room,AP1\n1,2,hall,-60", {}, Point(None, 1, 2, zone="hall")),
        ('x,y,AP1\n"1,250",2,-60', {"decimal": ","}, Point(None, 1.25, 2)),
        ("point,AP1\n'=1+1,-60", {}, Point("=1+1")),
    ],
)
def test_positions(read, content, options, point):
    assert read(content, **options)[0].point == point


def test_degrees_become_metres_around_the_first_position(read):
    scans = read("lat,lon,AP1\n50,8,-60\n50.001,8,-61\n")
    assert (scans[1].point.x, scans[1].point.y) == pytest.approx((0, 111.23), abs=0.01)
    assert open_source("input.csv").site().georeference == Georeference(50, 8)


@pytest.mark.parametrize(
    ("cell", "form"),
    [
        ("2024-03-14T11:00:00+01:00", None),
        ("2024-03-14 10:00", None),
        ("14/03/2024 10:00:00", None),
        ("3/14/2024 10:00 AM", None),
        ("14.03.2024 10:00", None),
        ("14 Mar 2024 10:00", None),
        ("20240314100000000", None),
        ("1.7104104e18", None),
        ("45365.4166666667", "days"),
        ("10h 2024-074", "%Hh %Y-%j"),
    ],
)
def test_times(read, cell, form):
    assert read(f"time,AP1\n{cell},-60\n", time_format=form)[0].time == 1710410400


def test_date_and_time_in_two_columns(read):
    assert read("date,time,AP1\n2024-03-14,10:00:00,-60\n")[0].time == 1710410400


def test_a_visit_is_a_devices_consecutive_rows_at_one_point(read):
    rows = ["a,1", "a,2", "a,1", "b,1", "a,2", "a,1", ",1"]
    scans = read("point,device,AP1\n" + "".join(f"{row},-60\n" for row in rows))
    assert visits(scans) == [0, 1, 0, 2, 1, 3, None]


def test_a_quoted_line_break_may_fall_between_blocks(read):
    scans = read("point,AP1\n" + f'"{"a" * 200}\nb",-60\n' * 6000)
    assert (len(scans), len({scan.point for scan in scans})) == (6000, 1)


def test_ap_positions():
    Path("aps.csv").write_text("AP;X;Y;Floor\n02-00-00-00-00-0A;1,5;2;B1\nspare;;;\n")
    assert open_source("aps.csv").site().ap_positions == {A: Point(None, 1.5, 2, -1)}


def test_a_list_of_points_keeps_its_order_and_repeats():
    Path("points.csv").write_text("Tour\n\nName;X (ft);Y (ft)\nhall;10;0\ndesk;;\nhall;10;0\n")
    hall = Point("hall", 3.048, 0)
    assert read_points(Path("points.csv")) == [hall, Point("desk"), hall]
    Path("points.csv").write_text("x,y\n1,2\n3,far\n")
    with pytest.raises(UserError, match="line 3: 'far' is not a number"):
        read_points(Path("points.csv"))


@pytest.mark.parametrize("form", [Sparse, Coded])
@given(st.lists(st.lists(st.text("aé-1", max_size=2), min_size=2, max_size=3), min_size=1))
def test_the_quick_splitters_agree_with_the_csv_module(form, rows):
    text = "".join(",".join(row) + "\n" for row in rows)
    block = form.of_text(text, ",", 3, 0)
    if block is None:
        assert any(len(row) != 3 for row in rows)
    else:
        columns = [block.sparse().cells(column).tolist() for column in range(3)]
        assert list(map(list, zip(*columns, strict=True))) == list(csv.reader(io.StringIO(text)))


@given(st.decimals(-(10**7), 10**7, places=2), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_is_read_in_any_countrys_spelling(value, marks):
    text = f"{value:,}".translate(str.maketrans(",.", marks))
    assert cells.number(text, None) == float(value)


@pytest.mark.parametrize("start", ["1", "-1,", "1.", " "])
def test_a_huge_cell_takes_no_longer_than_its_length(read, start):
    began = time.process_time()
    with pytest.raises(UserError):
        read(f"x\ty\ttime\tAP1\n1\t2\t{start * 30_000}x\t{start * 30_000}x\n")
    assert time.process_time() - began < 5  # Backtracking would take minutes.
