"""A real browser on a real server, and a simulated device to survey with."""

import io
import shutil
import threading
import time
from contextlib import contextmanager
from itertools import count

import httpx
import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from collector.server.running import Server, Settings
from surveydb.records import Point, Scan

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PATIENCE_S = 120
"""A first build also compiles the algorithms."""


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield browser
        browser.close()


def serve(folder, survey="survey.db", **settings):
    survey = survey and folder / survey
    return Server(Settings(survey, port=0, tokens=folder / "tokens.json", **settings))


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


class User:
    """Works the page by its words and its metres. `faults` are script and policy errors."""

    def __init__(self, browser, server, screen, **options):
        self.url, self.touch, self.faults = server.url, "has_touch" in screen, []
        self.context = browser.new_context(**screen, **options)
        self.page = page = self.context.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda line: "Policy" in line.text and self.faults.append(line.text))
        page.on("request", self._check_address)
        self.panel, self.toast = page.locator("#panel"), page.locator("#toast")
        self.dialog = page.locator("dialog[open]")  # A closed one lingers for a moment.
        page.goto(server.link)
        page.locator("#tabs button").first.wait_for()

    def _check_address(self, request):
        if not request.url.startswith((self.url, "blob:", "data:")):
            self.faults.append(f"asked for {request.url}")

    def press(self, name):
        scope = self.dialog.last if self.dialog.count() else self.page
        button = scope.get_by_role("button", name=name, exact=True).first
        button.tap() if self.touch else button.click()

    def answer(self, action="Save", **values):
        for name, value in values.items():
            self.dialog.locator(f"[name={name}]").fill(str(value))
        self.dialog.get_by_role("button", name=action).click()

    def save(self, action="Save", **values):
        self.answer(action, **values)
        expect(self.dialog).to_have_count(0)

    def sees(self, text):
        expect(self.panel).to_contain_text(text)

    def settle(self):
        self.page.evaluate(
            "async () => { for (const _ of 'abc') await new Promise(requestAnimationFrame) }"
        )

    def pixel(self, x, y):
        """Where these metres are in the window."""
        self.settle()
        script = "async at => (await import('/static/map/camera.js')).camera.toScreen(at)"
        left, top = self.page.evaluate(script, {"x": x, "y": y})
        box = self.page.locator("#marks").bounding_box()
        return box["x"] + left, box["y"] + top

    def tap_pixel(self, left, top):
        (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(left, top)

    def tap(self, x, y):
        self.tap_pixel(*self.pixel(x, y))

    def choose_picture(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.press("Picture")
        chooser.value.set_files(path)


class Scanner(threading.Thread):
    """Scans a simulated building from wherever it is `at`; from None, it is silent."""

    def __init__(self, server, building, name="pi", period=0.05):
        super().__init__(daemon=True)
        self.server, self.building, self.name, self.period = server, building, name, period
        self.at, self.deaf, self.sent = Point(None, 1, 1, 0), False, 0
        self._ended = threading.Event()

    def run(self):
        for number in count():
            if at := self.at:
                (heard,) = self.building.survey([at], seed=number)
                readings = [] if self.deaf else heard.readings
                self.server.feed([Scan(readings, f"{self.name}-{number}", self.name, time.time())])
                self.sent += 1
            if self._ended.wait(self.period):
                return

    def move(self, at):
        """Return once no scan from the last place is on its way."""
        self.at, sent = at, self.sent
        until(lambda: self.sent > sent)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self.join()


def api(server, path, method="GET", token=None, **options):
    headers = {"Authorization": f"Bearer {token or server.token}"}
    return httpx.request(method, server.url + path, headers=headers, timeout=PATIENCE_S, **options)


def site(server):
    return api(server, "/api/site").json()


def screenshot(user):
    user.settle()
    return np.asarray(Image.open(io.BytesIO(user.page.screenshot())).convert("RGB"), int)


def spot(user, colour):
    """The middle of what has this colour on the map: where a person would see it."""
    box = user.page.locator("#marks").bounding_box()
    left, bottom = int(box["x"]), int(box["height"])
    rows, columns = until(lambda: _coloured(screenshot(user)[:bottom, left:], colour))
    return left + columns.mean() + 0.5, rows.mean() + 0.5


def _coloured(pixels, colour):
    found = np.nonzero(np.abs(pixels - colour).max(axis=2) < 12)
    return len(found[0]) and found
