// Draw and remove rooms.

import { corners } from "../map/ground.js";
import { endTool, startTool } from "../map/tool.js";
import { address } from "../net/api.js";
import { edit } from "../net/edits.js";
import { here, roomNames, state } from "../state.js";
import { ask, nameField } from "../ui/dialogs.js";

export function drawRoom() {
  const drawn = here().rooms.map(({ name }) => name.toLowerCase());
  const choices = roomNames().filter((name) => !drawn.includes(name.toLowerCase()));
  const outline = (places) => {
    if (places.length !== 2) return places;
    const [a, b] = places;
    return [a, { x: b.x, y: a.y }, b, { x: a.x, y: b.y }];
  };
  startTool({
    title: "Draw a room",
    prompts: [
      "Tap a corner of the room.",
      "Tap the opposite corner, or the next one if it is no rectangle.",
      "Continue, or tap further corners.",
    ],
    outline,
    snap: here().rooms.flatMap(corners),
    done: (places) =>
      ask(
        {
          title: "Name the room",
          text: "Positions inside it will carry this name.",
          fields: [nameField("Name", null, { choices })],
        },
        async ({ name }) => {
          if (drawn.includes(name.toLowerCase()))
            throw new Error("This floor has a room of that name. Choose another.");
          await edit("PUT", "/api/rooms", {
            name,
            ...state.storey,
            outline: outline(places).map(({ x, y }) => [x, y]),
          });
          endTool();
        },
      ),
  });
}

export function removeRoom({ name, floor, building }) {
  const question = {
    title: `Remove ${name}?`,
    text: "The points inside it stay.",
    action: "Remove",
    kind: "danger",
  };
  ask(question, () => edit("DELETE", address("/api/rooms", { name, floor, building })));
}
