// A point or a walk that was tapped: scan it again, move, rename or drop it.

import { endTool, startTool } from "../map/tool.js";
import { here, state, update } from "../state.js";
import { ask, nameField, toast } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { button, heading, iconButton, note, row } from "../ui/widgets.js";
import { count, pointName, sentence } from "../ui/words.js";
import { change, discard, startStay, surveyor } from "./visits.js";

export const selectedPoint = () => [...here().named, ...here().points].find(({ key }) => key === state.selected);
export const selectedWalk = () => here().walks.find(({ id }) => id === state.selected);

export const toCentimetres = ({ x, y }) => ({ x: +x.toFixed(2), y: +y.toFixed(2) });

const deselect = () => update({ selected: null });

export function pointPanel({ key, point, visits, scans }) {
  const path = `/api/points/${key}`;
  const alter = (changes) => {
    update({ visit: null }); // Its report names the point as it was.
    return change(["PUT", path, { ...point, ...changes }], ["PUT", path, point]);
  };
  const doubt = state.advice?.suspects.find((each) => JSON.stringify(each.point) === JSON.stringify(point));

  const move = () =>
    startTool({
      title: `Move ${pointName(point)}`,
      prompts: ["Tap where it belongs. Its scans go with it."],
      done([at]) {
        toast("Moved.", ["Undo", alter(toCentimetres(at))]);
        endTool();
      },
    });

  const rename = () => ask({ title: "Name this point", fields: [nameField("Name", point.name, point.x == null)] }, alter);

  function drop() {
    const undo = change(["DELETE", path], ["POST", `${path}/restore`]);
    update({ selected: null, visit: null });
    toast(`Dropped ${pointName(point)}.`, ["Undo", undo]);
  }

  return [
    heading(pointName(point), `${count(scans, "scan")} in ${count(visits, "visit")}`, null, iconButton("close", "Close", deselect)),
    doubt && note(`${sentence(doubt.reason)}. Is it in the right place?`, "warn"),
    h(
      ".foot",
      row(
        button("Move", move, { kind: "tile", symbol: "move", disabled: !here().drawable }),
        button("Rename", rename, { kind: "tile", symbol: "pencil" }),
        button("Drop", drop, { kind: "tile", symbol: "bin" }),
      ),
      button("Scan here again", () => startStay(point), { kind: "primary", disabled: !surveyor() }),
    ),
  ];
}

export const walkPanel = ({ id, device, scans, waypoints }) => [
  heading("Walk", `${count(scans, "scan")} by ${device} along ${count(waypoints.length, "waypoint")}`, null, iconButton("close", "Close", deselect)),
  h(".foot", button("Drop this walk", () => (discard(id), deselect()), { kind: "danger", symbol: "bin" })),
];
