// What floats over the map: the floor, the zoom, the legend, and word of a lost connection.

import { waiting } from "../net/outbox.js";
import { here, isHere, storeys, state, update } from "../state.js";
import { h } from "../ui/dom.js";
import { iconButton, select } from "../ui/widgets.js";
import { count, storeyName } from "../ui/words.js";
import { legend } from "./heat.js";
import { fit, zoom } from "./view.js";

/** With no floor to draw, the map's place shows the `room` that a device is in, or a welcome. */
export function controls(layer, room) {
  const choices = storeys().map((storey, at) => [at, storeyName(storey)]);
  const choose = (at) =>
    update({ storey: storeys()[at], selected: null, followed: null, tool: null, ap: null });
  const unsent = waiting().length;
  const blank = !here().drawable && !state.draft;
  return [
    h(
      ".top",
      h(
        "div",
        choices.length > 1 &&
          !state.draft &&
          select("Floor", choices, storeys().findIndex(isHere), choose),
      ),
      !blank &&
        h(
          ".zoom",
          h(
            ".step",
            iconButton("plus", "Zoom in", () => zoom(1.6)),
          ),
          h(
            ".step",
            iconButton("minus", "Zoom out", () => zoom(1 / 1.6)),
          ),
          iconButton("fit", "Show the whole floor", fit),
        ),
    ),
    blank &&
      h(
        ".splash",
        h("img", { src: "static/icon.svg", alt: "" }),
        h("b", room ?? "wifiloc"),
        !room && state.site.name,
      ),
    layer && legend(layer),
    !state.online &&
      h(
        ".offline",
        { role: "status" },
        unsent ? `Offline · ${count(unsent, "change")} kept to send` : "Offline · trying again",
      ),
  ];
}
