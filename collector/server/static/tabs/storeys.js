// Number a floor, and name its building.

import { address } from "../net/api.js";
import { edit } from "../net/edits.js";
import { state, storeyOf, storeys, update } from "../state.js";
import { ask, toast } from "../ui/dialogs.js";
import { storeyName } from "../ui/words.js";

export const storeyFields = ({ floor, building }) => [
  {
    name: "floor",
    label: "Floor (0 is the ground, −1 the basement)",
    type: "number",
    value: floor ?? 0,
    min: -1000,
    max: 1000,
  },
  {
    name: "building",
    label: "Building (if the site has several)",
    value: building,
    required: storeys().some((storey) => storey.building != null),
    maxlength: 256,
    choices: [...new Set(storeys().map((storey) => storey.building))].filter(Boolean),
  },
];

export const nameStorey = () => rename(state.storey);

function rename(old) {
  const text = `Now “${storeyName(old)}”. Its plan, rooms, points and walks go with it.`;
  ask({ title: "Name the floor", text, fields: storeyFields(old) }, async (answers) => {
    const storey = storeyOf(answers);
    if (storeyName(storey) === storeyName(old)) return;
    await edit("PUT", address("/api/storeys", old), storey);
    update({ storey });
    offerToNameOthers();
  });
}

/** Once one floor has a number or a building, the others should have one too. */
export function offerToNameOthers() {
  for (const [field, noun] of Object.entries({ floor: "number", building: "building" })) {
    const lacking = storeys().find((storey) => storey[field] == null);
    if (lacking && storeys().some((storey) => storey[field] != null))
      return toast(`Another floor has no ${noun} yet.`, ["Name it", () => rename(lacking)]);
  }
}
