import numpy as np
import pytest
from msgspec.structs import replace

from collector.fingerprints import hotspots, mislabels, screening
from surveydb.records import Point, Reading
from tests.blend.surveys import (
    BUILDING,
    GRID,
    SURVEY,
    TEST,
    built,
    error,
    room_visits,
    with_readings,
)
from tests.sites import scan


def adding(scans, level, ssid=None):
    """Add an AP, at the level that a function of the scan gives, if any."""
    return with_readings(
        scans,
        lambda s: s.readings + [Reading("extra", dbm, ssid=ssid) for dbm in [level(s)] if dbm],
    )


def test_a_clean_survey_loses_nothing_and_needs_no_note(site):
    assert site.fingerprints.aps.left_out == {}
    assert screening.notes(site.training) == []


@pytest.mark.parametrize(
    ("ssid", "left_out"),
    [
        *[
            (name, True)
            for name in ("Ana's iPhone", "AndroidAP1F2E", "Galaxy S24 1A2B", "MiFi 8800")
        ],
        *[(name, False) for name in ("home_nomap", "Galaxy Hotel", "Pixel Studio", "HUAWEI-5G-x7")],
    ],
)
def test_phones_are_known_by_name(ssid, left_out):
    readings = [Reading("fixed", -60), Reading("other", -70, ssid=ssid)]
    site = built([replace(scan({}, Point("hall")), readings=readings)])
    assert ("other" in site.fingerprints.aps.left_out) == left_out


@pytest.mark.parametrize("survey", [SURVEY, room_visits(1)], ids=["points", "rooms"])
def test_the_phone_in_the_surveyors_pocket_is_left_out(survey):
    random = np.random.default_rng(0)
    site = built(adding(survey, lambda _: round(random.normal(-38, 3))))
    assert site.fingerprints.aps.left_out == {"extra": hotspots.CARRIED}


def test_an_ap_that_wanders_is_left_out_said_so_and_ignored(site):
    met = set(GRID[::11])
    spoilt = built(adding(SURVEY, lambda s: -45 if s.point in met else None, ssid="\x1b[2Jbus"))
    assert spoilt.fingerprints.aps.left_out == {"extra": hotspots.MOVING}
    [note] = screening.notes(spoilt.training)
    assert note.startswith("Left out 1 AP, heard from close by at places far apart: extra (")
    assert "\x1b" not in note
    loud = adding(TEST, lambda _: -35)
    assert error(spoilt, loud) == pytest.approx(error(site))
    assert [ap["bssid"] for ap in spoilt.explain(loud[0])["ignored_aps"]] == ["extra"]


def test_hotspots_are_kept_if_there_is_nothing_else():
    survey = adding([scan({}, Point("hall"))], lambda _: -50, ssid="iPhone")
    assert built(survey).locate({"extra": -50}).point == "hall"


def test_one_radios_bssids_are_one_witness(site):
    def twins(scan):
        own = [r for r in scan.readings if r.bssid == BUILDING.bssids[3]]
        return scan.readings + [replace(r, bssid=f"twin{n}") for r in own for n in range(7)]

    crowded = built(with_readings(SURVEY, twins))
    aps = crowded.fingerprints.aps
    shared = aps.weights[[aps.index[f"twin{n}"] for n in range(7)]]
    assert shared == pytest.approx(1 / 8, abs=0.02)
    assert screening.notes(crowded.training)[0].startswith("The 25 APs count as 18 independent")
    assert error(crowded, with_readings(TEST, twins)) < 1.03 * error(site)


def test_the_notes_name_a_device_that_reads_high():
    survey = SURVEY + list(BUILDING.survey(GRID[::4], 3, seed=5, device="tablet", offset_db=10))
    [note] = screening.notes(built(survey).training)
    assert "tablet +7 dB" in note
    assert "simulated -2 dB" in note


def test_the_rough_search_of_a_large_survey_still_finds_a_lost_decimal_mark(monkeypatch):
    monkeypatch.setattr(mislabels, "MANY_POINTS", 0)
    true = SURVEY[300].point
    wrong = replace(true, x=true.x + 1500)
    site = built([replace(each, point=wrong) if each.point == true else each for each in SURVEY])
    assert [point for point, _ in site.training.mislabelled] == [wrong]
