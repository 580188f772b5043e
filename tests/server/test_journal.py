"""Two browsers edit, undo and redo on a real server, with stale views and lost answers.

The model keeps places in the picture, where no scale or origin changes them.
"""

from dataclasses import dataclass, field

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.server.helpers import serving

browsers = st.sampled_from("ab")
picks = st.integers(0, 20)


@dataclass
class Edit:
    id: str
    browser: str
    cell: tuple
    before: object
    after: object
    undone: bool = False

    @property
    def topic(self):
        return "plan" if self.cell == ("box",) else "survey"


@dataclass
class View:
    """What a browser saw when it last fetched the site."""

    frame: int = 0
    box: tuple = (0, 30)
    taps: list = field(default_factory=list)

    def metres(self, u):
        return {"x": self.box[0] + u * self.box[1], "y": u * self.box[1], "floor": 0}


class Editing(RuleBasedStateMachine):
    client = None
    examples = 0

    @initialize()
    def begin(self):
        """Each example starts from an empty floor, with browsers of its own."""
        Editing.examples += 1
        self.client.ok("PUT", "/api/plans", floor=0, left=0, width=30, height=30)
        for point in self.client.ok("GET", "/api/site")["points"]:
            self.client.ok("DELETE", f"/api/points/{point['key']}")
        self.cells, self.edits, self.sent, self.keys = {("box",): (0, 30)}, [], [], {}
        self.views = {}
        for browser in "ab":
            self.reload(browser)
        self.tap("a")

    def author(self, browser):
        return {"Wifiloc-Author": f"{browser}{self.examples}"}

    def site(self, browser):
        return self.client.get("/api/site", headers=self.author(browser)).json()

    def new_id(self):
        return f"edit-{self.examples:03}-{len(self.sent)}"

    def edit(self, browser, cell, after, method, path, body=None):
        id = self.new_id()
        stated = {"Wifiloc-Edit": id, "Wifiloc-Frame": str(self.views[browser].frame)}
        self.sent.append((method, path, body, stated | self.author(browser)))
        answer = self.send_again(-1)
        edit = Edit(id, browser, cell, self.cells[cell], after)
        if edit.before != after:
            self.cells[cell] = after
            ended = [each for each in self.history(browser, edit.topic) if each.undone]
            self.edits = [each for each in self.edits if each not in ended] + [edit]
        return answer

    def history(self, browser, topic):
        return [each for each in self.edits if (each.browser, each.topic) == (browser, topic)]

    def seen(self, browser, pick):
        taps = self.views[browser].taps or list(self.keys)
        tap = taps[pick % len(taps)]
        return tap, f"/api/points/{self.keys[tap]}"

    def send_again(self, pick):
        method, path, body, headers = self.sent[pick % len(self.sent)]
        answer = self.client.request(method, path, json=body, headers=headers)
        assert answer.is_success, answer.text
        return answer

    @rule(pick=picks)
    def lose_an_answer(self, pick):
        self.send_again(pick)

    @rule(browser=browsers)
    def reload(self, browser):
        self.views[browser] = View(self.site(browser)["frame"], self.cells["box",], [*self.keys])

    @rule(browser=browsers)
    def tap(self, browser):
        tap, u = self.new_id(), (len(self.sent) + 0.5) / 64
        self.cells |= {("name", tap): None, ("place", tap): u, ("point", tap): True}
        self.cells["visit", tap] = False
        body = {"device": "pi", "now": 0, "start": 0, "point": self.views[browser].metres(u)}
        answer = self.edit(browser, ("visit", tap), True, "PUT", f"/api/visits/{tap}", body)
        self.keys[tap] = answer.json()["point_key"]

    @rule(browser=browsers, pick=picks)
    def rename(self, browser, pick):
        (tap, path), name = self.seen(browser, pick), self.new_id()
        self.edit(browser, ("name", tap), name, "PATCH", path, {"name": name})

    @rule(browser=browsers, pick=picks, u=st.sampled_from([0.25, 0.5, 0.75]))
    def move(self, browser, pick, u):
        tap, path = self.seen(browser, pick)
        self.edit(browser, ("place", tap), u, "PATCH", path, self.views[browser].metres(u))

    @rule(browser=browsers, pick=picks)
    def drop_point(self, browser, pick):
        tap, path = self.seen(browser, pick)
        self.edit(browser, ("point", tap), False, "DELETE", path)

    @rule(browser=browsers, pick=picks)
    def cancel_visit(self, browser, pick):
        tap, _ = self.seen(browser, pick)
        self.edit(browser, ("visit", tap), False, "DELETE", f"/api/visits/{tap}")

    @rule(browser=browsers, left=st.sampled_from([0, -23]), width=st.sampled_from([30, 45, 7]))
    def reframe(self, browser, left, width):
        body = {"left": left, "bottom": 0, "width": width, "height": width}
        self.edit(browser, ("box",), (left, width), "PATCH", "/api/plans?floor=0", body)

    def turn(self, edit, verb, expected, wanted):
        possible = self.cells[edit.cell] in (expected, wanted)
        for _ in "the answer", "is lost":
            answer = self.client.post(f"/api/edits/{edit.id}/{verb}")
            assert answer.status_code == (204 if possible else 409)
        if possible:
            self.cells[edit.cell], edit.undone = wanted, not edit.undone
        else:
            self.edits.remove(edit)

    @precondition(lambda self: any(not each.undone for each in self.edits))
    @rule(pick=picks)
    def undo(self, pick):
        done = [each for each in reversed(self.edits) if not each.undone]
        edit = done[pick % len(done)]
        self.turn(edit, "undo", edit.after, edit.before)

    @precondition(lambda self: any(each.undone for each in self.edits))
    @rule(pick=picks)
    def redo(self, pick):
        undone = [each for each in self.edits if each.undone]
        edit = undone[pick % len(undone)]
        self.turn(edit, "redo", edit.before, edit.after)

    @invariant()
    def the_server_agrees(self):
        cells, now = self.cells, View(box=self.cells["box",])
        for browser in "ab":
            site = self.site(browser)
            mine = [(e.id, e.topic, e.undone) for e in self.edits if e.browser == browser]
            assert [(e["id"], e["topic"], e["undone"]) for e in site["edits"]] == mine
        assert [(plan["left"], plan["width"]) for plan in site["plans"]] == [now.box]
        assert {each["key"]: {"name": None} | each["point"] for each in site["points"]} == {
            key: pytest.approx(
                now.metres(cells["place", tap]) | {"name": cells["name", tap]}, abs=1e-4
            )
            for tap, key in self.keys.items()
            if cells["point", tap] and cells["visit", tap]
        }


@pytest.fixture(autouse=True)
def server(tmp_path):
    with serving(tmp_path) as Editing.client:
        yield


TestEditing = Editing.TestCase
TestEditing.settings = settings(max_examples=40, stateful_step_count=50, phases=[Phase.generate])
