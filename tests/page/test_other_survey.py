"""A phone keeps its taps by address, and one address may serve several surveys in turn."""

from playwright.sync_api import expect

from collector.server.running import Server, Settings
from collector.simulation.office import office_site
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
