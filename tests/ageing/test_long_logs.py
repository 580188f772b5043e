"""Refreshing from a server's own file, with other devices, and building again afterwards."""

import numpy as np
import pytest
from msgspec.structs import replace

from collector import RadioMap, UserError
from collector.ageing import rebuild, sampling
from collector.cli import main
from collector.formats import Options
from collector.scans.table import Scans
from surveydb.records import Point, Reading
from surveydb.survey import Survey
from tests.ageing.test_refresh import (
    ALL,
    GONE,
    MOVED,
    NEW,
    NOW,
    THEN,
    found,
    ids,
    refreshed,
    score,
    walk,
    without,
)
from tests.running import invoke

SURVEY = list(THEN.survey(THEN.grid(2.5), 6))
EVERY_CHANGE = [ids(GONE), ids([MOVED]), ids(NEW)]


def built(scans):
    return RadioMap.from_scans([Scans.of(scans)], prepare=())


def bare(scans):
    """As a wide table has them: with no frequencies."""
    return [replace(s, readings=[replace(r, frequency=None) for r in s.readings]) for s in scans]


def one_band(scans, **fields):
    return [
        replace(s, readings=[r for r in s.readings if r.frequency < 3000], **fields) for s in scans
    ]


def stored(path, scans):
    with Survey(path, "create") as survey:
        survey.add(Scans.of(scans).batch())
    return path


def levels(radio_map):
    points = radio_map.fingerprints
    entries = zip(points.row, points.ap, points.mean.tolist(), strict=True)
    return {(points.points[row], points.aps.ids[ap]): dbm for row, ap, dbm in entries}


@pytest.fixture(scope="module")
def site():
    return built(SURVEY)


@pytest.fixture(scope="module")
def wide():
    return built(bare(SURVEY))


def test_the_surveys_own_scans_are_passed_over(site):
    _, changes = refreshed(site, SURVEY + walk(NOW))
    assert found(changes) == EVERY_CHANGE
    assert changes.earlier == len(SURVEY)
    with pytest.raises(UserError, match="1,368 are those that the map was built from"):
        refreshed(site, SURVEY + walk(NOW)[:5])
    same, changes = refreshed(site, SURVEY)
    assert (same, changes.aps, changes.used, changes.earlier) == (site, [], 0, len(SURVEY))


@pytest.mark.parametrize("before", [200, 1000, 8000])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "no times"])
def test_scans_from_before_the_change_are_passed_over(site, before, order):
    scans = walk(THEN, before, seed=1) + walk(NOW, 600, seed=2)
    if order != "oldest first":
        scans = scans[::-1] if order == "newest first" else [replace(s, time=None) for s in scans]
    new, changes = refreshed(site, scans)
    assert found(changes) == EVERY_CHANGE
    assert score(new, NOW)["mean"] < 0.98 * score(site, NOW)["mean"]


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (without(NEW, MOVED), [[], ids([MOVED]), []]),
        (without(NEW[:1]), [[], [], ids(NEW[1:])]),
        (without([*NEW, 7]), [ids([7]), [], []]),
    ],
    ids=["moved", "appeared", "vanished"],
)
def test_one_change_late_in_a_log_is_found(site, now, expected):
    _, changes = refreshed(site, walk(THEN, 3000, seed=1) + walk(now, 600, seed=2))
    assert found(changes) == expected
    assert 3000 <= changes.earlier < 3200


def test_a_long_log_of_a_site_that_stays_the_same_is_used_whole(site):
    new, changes = refreshed(site, walk(THEN, 4000))
    assert (new, changes.earlier) == (site, 0)


def test_sampling_spares_the_newest_scans(site, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_READINGS", 40_000)
    _, changes = refreshed(site, walk(THEN, 12_000, seed=1) + walk(NOW, 600, seed=2))
    assert found(changes) == EVERY_CHANGE


def test_a_busy_desk_does_not_crowd_out_an_earlier_walk(site, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_READINGS", 40_000)
    desk = NOW.survey([Point(None, 9, 3, 0)], 20_000, seed=3, device="desk")
    _, changes = refreshed(site, walk(NOW, 600, seed=2) + list(desk))
    assert found(changes) == EVERY_CHANGE


@pytest.mark.parametrize("said", ["channels", "frequencies", "nothing"])
def test_one_band_retires_nothing_from_a_map_without_frequencies(wide, said):
    scans = one_band(walk(THEN), frequencies=(2412, 2437, 2462) if said == "channels" else None)
    new, changes = refreshed(wide, scans if said == "frequencies" else bare(scans))
    assert new is wide
    assert set(changes.unheard) <= set(ids(np.flatnonzero(ALL.frequencies > 3000)))
    assert len(changes.unheard) >= 10


@pytest.mark.parametrize("form", [list, bare])
def test_a_map_without_frequencies_still_heals(wide, form):
    assert found(refreshed(wide, form(walk(NOW)))[1]) == EVERY_CHANGE


def test_many_aps_go_if_the_scans_show_both_bands_or_the_user_says_so(wide, tmp_path):
    gone = [0, 5, 7, 10, 12, 15, 20, 25]
    scans = walk(without([*NEW, *gone]), 800)
    assert found(refreshed(wide, scans)[1])[0] == ids(gone)
    wide.prepare(["blend"]).save(tmp_path / "site.map")
    command = "refresh", tmp_path / "site.map", stored(tmp_path / "walk.db", bare(scans))
    assert "Silent APs kept: 8" in invoke(main, *command).stderr
    assert "8 vanished" in invoke(main, *command, "--all-bands").stderr


@pytest.mark.parametrize("name", ["site", "wide"])
def test_a_busy_device_with_one_band_does_not_outvote_one_with_both(name, request):
    radio_map = request.getfixturevalue(name)
    scans = walk(THEN, 60, device="laptop") + one_band(walk(THEN, 3000, seed=2, device="tag"))
    assert refreshed(radio_map, scans)[0] is radio_map


def test_a_refresh_that_would_make_the_map_worse_is_not_applied(site, tmp_path):
    """The new APs are heard all over the site, at levels that have nothing to do with place."""
    scans, random = walk(THEN), np.random.default_rng(0)
    for scan in scans:
        heard = np.flatnonzero(random.random(12) < 0.6)
        scan.readings += [Reading(f"cart {n}", float(random.integers(-85, -60))) for n in heard]
    new, changes = refreshed(site, scans)
    assert (new, changes.rejected, len(changes.of("appeared"))) == (site, True, 12)
    old, out = tmp_path / "site.map", tmp_path / "new.map"
    site.prepare(["blend"]).save(old)
    result = invoke(main, "refresh", old, stored(tmp_path / "walk.db", scans), "-o", out)
    assert "Not applied" in result.stderr
    assert levels(RadioMap.load(out)) == levels(site)


def test_a_device_that_reads_one_band_low_moves_nothing(site):
    scans = walk(THEN)
    for reading in (r for scan in scans for r in scan.readings if r.frequency > 3000):
        reading.rssi -= 14
    assert refreshed(site, scans)[0] is site


def test_a_map_knows_the_labelled_scans_that_refreshed_it(site, tmp_path):
    scans, others = (NOW.survey(NOW.scatter(500, seed), seed=seed) for seed in (1, 2))
    refreshed(site, list(scans))[0].save(tmp_path / "new.map")
    new = RadioMap.load(tmp_path / "new.map")
    seen = [new.has_seen(each).mean() for each in (Scans.of(SURVEY), scans, others)]
    assert seen == [1, 1, 0]


@pytest.fixture
def files(site, tmp_path):
    """A survey, and its map after a refresh."""
    new, _ = refreshed(site, walk(NOW))
    new.save(tmp_path / "site.map")
    return stored(tmp_path / "survey.db", SURVEY), tmp_path / "site.map", new


def test_building_again_keeps_the_refresh(files):
    survey, path, new = files
    result = invoke(main, "build", survey, "-o", path)
    assert "Kept what refreshing found of 5 APs" in result.stderr
    again = RadioMap.load(path)
    assert levels(again) == pytest.approx(levels(new))
    assert score(again, NOW) == pytest.approx(score(new, NOW), rel=0.01)


def test_the_refresh_of_a_map_that_does_not_list_it_is_kept_too(files):
    survey, path, new = files
    RadioMap(replace(new.training, refreshed=[]), new.digests).save(path)
    assert levels(rebuild(survey, path)[0]) == pytest.approx(levels(new))


def test_the_survey_may_gain_lose_and_move_points_meanwhile(files, tmp_path):
    _, path, new = files
    first, second, extra = *THEN.grid(2.5)[:2], Point(None, 20.0, 7.0, 0)
    moved = replace(second, name="desk", x=second.x + 0.5)
    scans = [replace(s, point=moved) if s.point == second else s for s in SURVEY[6:]]
    added = list(NOW.survey([extra], 6, seed=7))
    survey = stored(tmp_path / "later.db", scans + added)
    expected = {
        (moved if point == second else point, ap): dbm
        for (point, ap), dbm in (levels(new) | levels(built(added))).items()
        if point != first
    }
    for _ in range(2):
        rebuild(survey, path)
        assert levels(RadioMap.load(path)) == pytest.approx(expected)


def test_a_new_survey_takes_nothing_from_the_refresh_and_says_so(files, tmp_path):
    scans = list(THEN.survey(THEN.grid(4), 4, seed=5))
    radio_map, notes = rebuild(stored(tmp_path / "new.db", scans), files[1])
    assert levels(radio_map) == levels(built(scans))
    assert notes[0].startswith("Replaced the refreshed map")


def test_options_for_reading_work_with_jobs_and_are_refused_for_a_map(files, tmp_path):
    survey, path, _ = files
    invoke(main, "build", survey, "-o", tmp_path / "b.map", "--building", "west", "--jobs", 2)
    assert RadioMap.load(tmp_path / "b.map").fingerprints.points[0].building == "west"
    with pytest.raises(UserError, match="is a map"):
        RadioMap.build(path, reading=Options(units="ft"))
    assert "--point" in invoke(main, "refresh", path, survey, "--point", "1,2", status=None).stderr


def test_a_map_that_was_never_refreshed_leaves_no_trace(site, tmp_path):
    site.save(tmp_path / "site.map")
    assert rebuild(stored(tmp_path / "survey.db", SURVEY), tmp_path / "site.map")[1] == []
