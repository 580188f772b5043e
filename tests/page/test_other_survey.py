"""A phone keeps its taps by address, and one address may serve several surveys in turn."""

from playwright.sync_api import expect

from collector.server.running import Server, Settings
from collector.simulation.office import office_site
from surveydb.records import Point
from surveydb.survey import Survey
from tests.page.driving import Scanner, site, until
from tests.server.helpers import free_port


def test_waiting_taps_go_only_to_their_own_survey(visit, building, tmp_path):
    def serve(name):
        return Server(Settings(tmp_path / name, port=port, tokens=tmp_path / "tokens.json"))

    port = free_port()
    with Survey(tmp_path / "office.db", "create") as survey:
        survey.add_site(office_site(building))
    with serve("office.db") as office, Scanner(office, building):
        user = visit(office)
        user.sees("Tap where you stand")
    user.tap(5, 5)
    expect(user.page.locator(".offline")).to_contain_text("1 change")
    with serve("home.db") as home:
        expect(user.page).to_have_title("home.db · wifiloc")
        user.settle()
        assert not site(home)["points"]
    with serve("office.db") as office:
        expect(user.page).to_have_title("office.db · wifiloc")
        assert len(until(lambda: site(office)["points"])) == 1


def test_a_waiting_drop_spares_another_survey_and_the_page_says_so(visit, building, tmp_path):
    def serve(name):
        return Server(Settings(tmp_path / name, port=port, tokens=tmp_path / "tokens.json"))

    port = free_port()
    for name in "office.db", "twin.db":  # Their points have the same keys.
        with Survey(tmp_path / name, "create") as survey:
            survey.add(building.survey([Point(None, 5, 5, 0)], 3).batch())
            survey.add_site(office_site(building))
    with serve("office.db") as office:
        user = visit(office)
        user.press("Survey")
    expect(user.page.locator(".offline")).to_be_visible()
    user.tap(5, 5)
    user.press("Drop")
    expect(user.toast).to_contain_text("Kept to send: Drop")
    with serve("twin.db") as twin:
        expect(user.toast).to_contain_text("Not sent: 1 change to another survey")
        assert len(site(twin)["points"]) == 1
    with serve("office.db") as office:
        until(lambda: not site(office)["points"])
