import os
import shutil

import pytest

from collector import RadioMap
from collector.simulation.office import office, office_site
from surveydb.survey import Survey
from tests.page import driving


@pytest.fixture(scope="package")
def browser():
    if not driving.CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with driving.chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens the page of a server. No script may fail, and nothing may be fetched from outside."""
    users = []

    def open_page(server, screen=driving.PHONE, **options):
        users.append(driving.User(browser, server, screen, **options))
        return users[-1]

    yield open_page
    for user in users:
        user.context.close()
        assert not user.faults


@pytest.fixture(scope="package")
def building():
    return office(rooms=4, floors=2, aps_per_floor=8)


@pytest.fixture
def empty(tmp_path):
    with driving.serve(tmp_path) as server:
        yield server


@pytest.fixture
def gridded(tmp_path, building):
    """A server with plans and rooms, but no scans."""
    with Survey(tmp_path / "survey.db", "create") as survey:
        survey.add_site(office_site(building))
    with driving.serve(tmp_path) as server:
        yield server


@pytest.fixture(scope="package")
def surveyed_files(tmp_path_factory, building):
    folder = tmp_path_factory.mktemp("surveyed")
    with Survey(folder / "survey.db", "create") as survey:
        survey.add(building.survey(building.grid(3.0), 5).batch())
        survey.add_site(office_site(building))
    RadioMap.build(folder / "survey.db").save(folder / "survey.map")
    return folder


@pytest.fixture
def surveyed(tmp_path, surveyed_files):
    """A server with a survey and its map."""
    shutil.copytree(surveyed_files, tmp_path, dirs_exist_ok=True)
    with driving.serve(tmp_path) as server:
        yield server
