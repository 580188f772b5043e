"""A map's fits are a cache, and no array in the file is trusted."""

import io
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from collector import RadioMap, algorithms
from collector.scans.table import Scans
from collector.simulation.office import office
from surveydb.errors import UserError
from tests.maps.test_radiomap import rewrite

BUILDING = office(rooms=2, floors=2, aps_per_floor=4)
SCANS = BUILDING.survey(BUILDING.scatter(5), seed=1)


@pytest.fixture
def path(tmp_path):
    RadioMap.from_scans([Scans.of(BUILDING.survey(BUILDING.grid(4), 3))]).save(tmp_path / "a.map")
    return tmp_path / "a.map"


def test_a_build_fits_only_the_default_and_the_papers_algorithms(path):
    assert set(RadioMap.load(path).fitted) == {"blend", "wknn-sap", "wsknn"}


@pytest.mark.parametrize("name", algorithms.PREPARED)
def test_a_fit_of_another_version_is_made_again_from_the_maps_own_data(path, name, monkeypatch):
    expected, kind = RadioMap.load(path).locate_many(SCANS, name), algorithms.find(name)
    monkeypatch.setattr(kind, "version", kind.version + 1)
    site = RadioMap.load(path)
    assert set(site.fitted) == set(algorithms.PREPARED) - {name}
    assert site.locate_many(SCANS, name) == expected


def spoilt(array, random):
    yield from (array[:-1], array[:0], array[None], array[::-1], array.astype(np.complex64))
    for value in (-2, 2**30) if array.dtype.kind == "i" else (np.nan, -np.inf, 1e30):
        if array.size and array.dtype.kind in "if":
            changed = array.copy()
            changed.flat[random.integers(array.size)] = value
            yield changed


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_wrong_array_is_refused_or_harmless(path):
    whole, random, refused, tried = path.read_bytes(), np.random.default_rng(0), 0, 0
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: np.load(io.BytesIO(archive.read(name))) for name in names}
    for name, array in arrays.items():
        for changed in spoilt(array, random):
            np.save(content := io.BytesIO(), changed)
            path.write_bytes(whole)
            rewrite(path, name, content.getvalue())
            tried, refused = tried + 1, refused + 1
            with suppress(UserError):
                site = RadioMap.load(path)
                for algorithm in (*algorithms.PREPARED, "knn"):
                    assert len(site.locate_many(SCANS, algorithm)) == len(SCANS)
                refused -= 1
    assert refused > 0.7 * tried
