"""One short journey in Debian's Firefox and WebKit, which Playwright cannot drive."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from websockets.sync.client import connect

from surveydb.records import Point
from tests.page.driving import PATIENCE_S, Scanner, site, until
from tests.server.helpers import free_port

NO_BACKGROUND_NETWORKING = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.region.network.url": "",
}


@contextmanager
def running(program, *arguments, **options):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
    with subprocess.Popen([program, *arguments], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def once_listening(attempt):
    def tried():
        with suppress(ConnectionError, httpx.ConnectError):
            return attempt()

    return until(tried)


def click_at(x, y):
    moves = {"type": "pointerMove", "x": round(x), "y": round(y)}
    presses = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
    return [{"type": "pointer", "id": "mouse", "actions": [moves, *presses]}]


@contextmanager
def firefox(home):
    """Over WebDriver BiDi."""
    settings = NO_BACKGROUND_NETWORKING.items()
    (home / "user.js").write_text(
        "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in settings)
    )
    port, numbers = free_port(), count()
    arguments = "--headless", "--profile", home, f"--remote-debugging-port={port}"
    with (
        running("firefox-esr", *arguments, env={"HOME": home, "PATH": os.environ["PATH"]}),
        once_listening(lambda: connect(f"ws://127.0.0.1:{port}/session", proxy=None)) as socket,
    ):

        def call(method, **params):
            socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
            answer = json.loads(socket.recv(PATIENCE_S))
            assert answer["type"] == "success", answer
            return answer["result"]

        def run(script):
            expression = f"(async () => JSON.stringify({script}))()"
            answer = call("script.evaluate", expression=expression, target=tab, awaitPromise=True)
            assert answer["type"] == "success", answer
            return json.loads(answer["result"].get("value", "null"))

        call("session.new", capabilities={})
        tab = {"context": call("browsingContext.create", type="tab")["context"]}
        yield SimpleNamespace(
            open=lambda url: call("browsingContext.navigate", url=url, **tab),
            click=lambda x, y: call("input.performActions", actions=click_at(x, y), **tab),
            run=run,
        )


@contextmanager
def webkit(home):
    """WebKitGTK's MiniBrowser, over WebDriver, on a screen of its own."""
    port = free_port()
    screen = "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x800x24"
    with running("Xvfb", *screen, stdout=subprocess.PIPE, text=True) as xvfb:
        display = f":{xvfb.stdout.readline().strip()}"
        environment = {"HOME": home, "PATH": os.environ["PATH"], "DISPLAY": display}
        address = f"http://127.0.0.1:{port}"
        with (
            running("WebKitWebDriver", f"--port={port}", env=environment),
            httpx.Client(base_url=address, timeout=PATIENCE_S, trust_env=False) as driver,
        ):

            def call(path, **body):
                answer = driver.post(path, json=body)
                assert answer.is_success, answer.text
                return answer.json()["value"]

            binary = next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"))
            options = {"binary": str(binary), "args": ["--automation"]}
            wish = {"alwaysMatch": {"webkitgtk:browserOptions": options}}
            session = once_listening(lambda: call("/session", capabilities=wish))["sessionId"]
            at = f"/session/{session}"
            yield SimpleNamespace(
                open=lambda url: call(f"{at}/url", url=url),
                click=lambda x, y: call(f"{at}/actions", actions=click_at(x, y)),
                run=lambda script: call(
                    f"{at}/execute/sync", script=f"return (async () => ({script}))()", args=[]
                ),
            )


@pytest.mark.parametrize("start", [firefox, webkit])
def test_sign_in_see_the_plan_tap_and_follow_a_dot(start, surveyed, building, tmp_path_factory):
    with start(tmp_path_factory.mktemp("home")) as browser:

        def signed_in():
            with suppress(AssertionError):  # The sign-in page is replaced under the script.
                return browser.run("document.querySelector('#tabs button') !== null")

        def sees(words):
            until(lambda: words in browser.run("document.body.innerText"))

        def press(name):
            buttons = "[...document.querySelectorAll('button')]"
            button = f"{buttons}.find(each => each.innerText.trim() == '{name}')"
            box = browser.run(f"{button}.getBoundingClientRect().toJSON()")
            browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

        def pixel(x, y):
            camera = "(await import(location.origin + '/static/map/camera.js')).camera"
            return browser.run(f"{camera}.toScreen({{x: {x}, y: {y}}})")

        def tap(x, y):
            left, top = pixel(x, y)
            box = browser.run("document.getElementById('marks').getBoundingClientRect().toJSON()")
            browser.click(box["x"] + left, box["y"] + top)

        def colour(canvas, x, y):
            context = f"document.getElementById('{canvas}').getContext('2d')"
            return browser.run(f"[...{context}.getImageData(...{pixel(x, y)}, 1, 1).data]")

        browser.open(surveyed.link)
        until(signed_in)
        until(lambda: colour("ground", 3.2, 3.2)[3] == 255)
        assert colour("ground", 12, -0.8)[3] == 0
        press("Map")
        sees("Expect errors of")
        press("Signal")
        sees("Tap the map")
        tap(10.9, 4.2)
        sees("At 10.5, 4.5")

        with Scanner(surveyed, building, period=0.1) as scanner:
            press("Survey")
            sees("Tap where you stand")
            tap(9, 3)
            sees("Saved 30 scans")
            saved = site(surveyed)["points"][-1]["point"]
            assert (saved["x"], saved["y"]) == pytest.approx((9, 3), abs=0.2)
            press("Live")
            scanner.move(Point(None, 21, 3, 1))
            sees("room 1.07")
            sees("pi · Floor 1")
            until(lambda: colour("marks", 21, 3)[3] > 0)
        assert browser.run("document.getElementById('toast').innerText") == ""
