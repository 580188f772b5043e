// A point or a walk that was tapped: scan it again, move, rename or drop it.

import { endTool, startTool } from "../map/tool.js";
import { send } from "../net/outbox.js";
import { here, remembered, state, update } from "../state.js";
import { ask, nameField, toast } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { button, heading, iconButton, note, row } from "../ui/widgets.js";
import { count, pointName, sentence } from "../ui/words.js";
import { discard, isRunning, offerUndo, startVisit, surveyor } from "./visits.js";

const find = remembered(
  ({ named, points }, wanted) => wanted && named.concat(points).find(({ key }) => key === wanted),
);

export const selectedPoint = () => find(here(), state.selected);
/** Two devices may give their walks the same id. */
export const walkKey = ({ id, device }) => JSON.stringify([id, device]);
export const selectedWalk = () => here().walks.find((walk) => walkKey(walk) === state.selected);

export const toCentimetres = ({ x, y }) => ({ x: +x.toFixed(2), y: +y.toFixed(2) });

const deselect = () => update({ selected: null });

export function pointPanel({ key, point, visits, scans }) {
  const path = `/api/points/${key}`;

  function change(request, changed, reverse) {
    const show = (point) => {
      const others = state.site.points.filter((each) => each.key !== key);
      const points = point ? [...others, { key, point, visits, scans }] : others;
      update({ site: { ...state.site, points }, visit: isRunning() ? state.visit : null });
    };
    send(...request);
    show(changed); // At once: in a dead zone, the next change must build on this one.
    return offerUndo(() => {
      send(...reverse);
      show(point);
    });
  }

  function alter(changes) {
    const changed = { ...point, ...changes };
    return change(["PUT", path, changed], changed, ["PUT", path, point]);
  }

  const doubt = state.advice?.suspects.find(
    (each) => JSON.stringify(each.point) === JSON.stringify(point),
  );

  const move = () =>
    startTool({
      title: `Move ${pointName(point)}`,
      prompts: ["Tap where it belongs. Its scans go with it."],
      done([at]) {
        toast("Moved.", ["Undo", alter(toCentimetres(at))]);
        endTool();
      },
    });

  const rename = () =>
    ask(
      { title: "Name this point", fields: [nameField("Name", point.name, point.x == null)] },
      alter,
    );

  function drop() {
    const undo = change(["DELETE", path], null, ["POST", `${path}/restore`]);
    deselect();
    toast(`Dropped ${pointName(point)}.`, ["Undo", undo]);
  }

  return [
    heading(
      pointName(point),
      `${count(scans, "scan")} in ${count(visits, "visit")}`,
      null,
      iconButton("close", "Close", deselect),
    ),
    doubt && note(`${sentence(doubt.reason)}. Is it in the right place?`, "warn"),
    h(
      ".foot",
      row(
        button("Move", move, { kind: "tile", symbol: "move", disabled: !here().drawable }),
        button("Rename", rename, { kind: "tile", symbol: "pencil" }),
        button("Drop", drop, { kind: "tile", symbol: "bin" }),
      ),
      button("Scan here again", () => startVisit(point), { kind: "primary", disabled: !surveyor() }),
    ),
  ];
}

export const walkPanel = ({ id, device, scans, waypoints }) => [
  heading(
    "Walk",
    `${count(scans, "scan")} by ${device} along ${count(waypoints.length, "waypoint")}`,
    null,
    iconButton("close", "Close", deselect),
  ),
  h(
    ".foot",
    button("Drop this walk", () => (discard(id, device), deselect()), {
      kind: "danger",
      symbol: "bin",
    }),
  ),
];
