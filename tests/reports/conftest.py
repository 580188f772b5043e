import pytest
from msgspec.structs import replace

from collector import RadioMap
from collector.simulation.office import office, office_site
from surveydb.records import Point
from surveydb.survey import Survey

HOSTILE = [
    "<script>alert(1)</script>",
    "$\\frac{a$ or $5",
    "会议室\uffff",
    "hall\x1b[31m",
    '_"&`x`',
]


def relabelled(scans, label):
    for head in scans.heads:
        head.point = label(head.point)
    return scans


@pytest.fixture(scope="session")
def building():
    return office(rooms=3, floors=2, aps_per_floor=8)


@pytest.fixture(scope="session")
def office_map(building):
    return RadioMap.from_scans([building.survey(building.grid(3.0), 5)], office_site(building))


@pytest.fixture(scope="session")
def office_test(building):
    return [building.survey(building.scatter(60), 2, seed=1)]


@pytest.fixture(scope="session")
def hostile_scans(building):
    """Two days in five rooms, whose names, SSIDs, building and device are all hostile."""
    places = [(3, 3), (9, 3), (15, 3), (3, 12), (15, 12)]
    rooms = [Point(name, x, y, 0, HOSTILE[1]) for name, (x, y) in zip(HOSTILE, places, strict=True)]

    def days(coordinates):
        for day in range(2):
            scans = building.survey(rooms, 10, seed=day, device=HOSTILE[0])
            scans.ssids = [HOSTILE[at % len(HOSTILE)] for at in range(len(scans.aps))]
            yield scans if coordinates else relabelled(scans, lambda p: replace(p, x=None, y=None))

    return lambda coordinates: list(days(coordinates))


@pytest.fixture(scope="session")
def files(tmp_path_factory, building, office_map, office_test):
    folder = tmp_path_factory.mktemp("reports")
    office_map.save(folder / "site.map")
    with Survey(folder / "survey.db", "create") as survey:
        survey.add(building.survey(building.grid(3.0), 5).batch())
    with Survey(folder / "test.db", "create") as test:
        test.add(office_test[0].batch())
    return folder
