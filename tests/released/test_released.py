"""Every release opens, whole, the files that earlier ones wrote.

Each folder holds a simulated survey, its map, and the survey's scans and site as JSON.
Never change one: add a folder for a new format.
"""

import gzip
import math
import shutil
from pathlib import Path

import msgspec
import pytest

from collector import RadioMap, algorithms
from surveydb.jsonform import parse_scan
from surveydb.site import Site
from surveydb.survey import Survey
from tests.sites import scan


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy")


def stored(folder):
    lines = gzip.decompress((folder / "scans.jsonl.gz").read_bytes()).splitlines()
    site = msgspec.json.decode((folder / "site.json").read_bytes(), type=Site)
    return list(map(parse_scan, lines)), site


def test_the_survey_opens_whole_and_takes_more(folder):
    scans, site = stored(folder)
    with Survey(folder / "survey.db", "write") as survey:
        assert list(survey.scans()) == scans
        assert survey.site() == site
        assert survey.add([scans[0], scan({"new": -50}, scans[0].point)]) == [False, True]
    assert len(RadioMap.build(folder / "survey.db", prepare=()).fingerprints) == 49


@pytest.mark.parametrize("name", algorithms.names())
def test_the_map_serves_every_algorithm(folder, name):
    scans, site = stored(folder)
    radio_map = RadioMap.load(folder / "site.map")
    assert (len(radio_map.fingerprints), radio_map.site) == (49, site)
    placed = [each for each in scans if each.point and each.point.x is not None]
    pairs = zip(radio_map.locate_many(placed, name), placed, strict=True)
    errors = [math.dist((f.x, f.y), (s.point.x, s.point.y)) for f, s in pairs if f.x is not None]
    assert len(errors) > 0.9 * len(placed)
    assert sum(errors) / len(errors) < 2.5
