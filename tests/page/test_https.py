"""The page on the server's own certificate, with WebSockets refused as Safari refuses them."""

import shlex
from contextlib import closing

from playwright.sync_api import expect

from agent.upload import Link
from surveydb.delivery import Upload
from surveydb.records import Point, Scan
from tests.page import driving

REFUSE_SOCKETS = """window.WebSocket = class {
  constructor() { setTimeout(() => this.onclose()) }
  close() {}
}"""


class Safari:
    def __init__(self, browser):
        self.browser = browser

    def new_context(self, **options):
        context = self.browser.new_context(ignore_https_errors=True, **options)
        context.add_init_script(REFUSE_SOCKETS)
        return context


def test_the_page_works_without_a_websocket(browser, building, surveyed_files, tmp_path):
    for name in ("survey.db", "survey.map"):
        (tmp_path / name).write_bytes((surveyed_files / name).read_bytes())
    with driving.serve(tmp_path, http_port=0) as server:
        user = driving.User(Safari(browser), server, driving.PHONE)
        with closing(user.context):
            assert user.page.evaluate("isSecureContext")
            user.press("Get the command")
            user.answer("Continue", name="cart")
            token, *_, address = shlex.split(user.dialog.locator("code").inner_text())
            assert address == f"{server.url}#pin={server.pin}"
            (heard,) = building.survey([Point(None, 2, 2, 0)])
            with closing(Link(address, token.partition("=")[2])) as link:
                assert link.send(Upload([Scan(heard.readings)])).stored == 1
            user.press("Done")
            user.sees("room 0.01")
            user.press("Compare three")
            expect(user.panel.locator(".key small", has_text="±")).to_have_count(3)
            user.press("Map")
            user.press("Rebuild")
            user.sees("Building the map")
            user.sees("Expect errors of")
            offline = user.page.locator("#controls")
            user.context.set_offline(True)
            user.page.route("**/api/**", lambda route: route.abort())
            user.press("Live")
            user.press("Stop comparing")
            expect(offline).to_contain_text("Offline")
            user.page.unroute("**/api/**")
            user.context.set_offline(False)
            expect(offline).not_to_contain_text("Offline")
        assert not user.faults
