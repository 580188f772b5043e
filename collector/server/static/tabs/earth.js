// Tie the site to latitude and longitude.

import { endTool, startTool } from "../map/tool.js";
import { edit } from "../net/edits.js";
import { ask, toast } from "../ui/dialogs.js";
import { percent } from "../ui/words.js";

const SCALE_TOLERANCE = 0.1;

/** As map sites copy it: "48.8584, 2.2945". */
function geographic(text) {
  const [, latitude, longitude] =
    text.replaceAll("−", "-").match(/^\(?(-?\d+(?:\.\d+)?)°?[,;\s]+(-?\d+(?:\.\d+)?)°?\)?$/) ?? [];
  if (!latitude)
    throw new Error(
      `“${text}” is not a latitude and a longitude. Write them as 48.85837, 2.29448.`,
    );
  return { latitude: +latitude, longitude: +longitude };
}

export function tieToEarth() {
  const fields = ["first", "second"].map((name) => ({
    name,
    label: `Latitude, longitude of the ${name} spot`,
    placeholder: "48.85837, 2.29448",
  }));
  startTool({
    title: "Tie to latitude and longitude",
    prompts: [
      "Tap a spot that you can find on a world map, such as a corner of the building.",
      "Tap a second one, far from the first.",
    ],
    done: ([a, b]) =>
      ask({ title: "Where are they on Earth?", fields }, async ({ first, second }) => {
        const { scale } = await edit("PUT", "/api/georeference", {
          a: { ...a, ...geographic(first) },
          b: { ...b, ...geographic(second) },
        });
        endTool();
        const odd = Math.abs(scale - 1) > SCALE_TOLERANCE;
        toast(
          odd
            ? `Saved, but on Earth those spots are ${percent(scale)} as far apart as on the plan. Check the scale, and that each latitude comes first.`
            : "The site is tied to latitude and longitude.",
        );
      }),
  });
}

export function untie() {
  ask(
    {
      title: "Forget latitude and longitude?",
      text: "Positions stay in metres.",
      action: "Forget",
      kind: "danger",
    },
    () => edit("DELETE", "/api/georeference"),
  );
}
