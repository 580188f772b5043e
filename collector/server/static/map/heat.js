// The layers of signal, coverage and expected error: fetched as numbers and coloured here.

import { address, get } from "../net/api.js";
import { remembered, state, update } from "../state.js";
import { h } from "../ui/dom.js";

/** From little to much. Both change steadily in lightness, so they need no colour vision. */
const COOL = ["#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725"];
const WARM = ["#fff3c4", "#fed976", "#fdae4b", "#f9763a", "#e03b2f", "#a3123a"];
const KINDS = {
  signal: { title: "Signal", unit: "dBm", ramp: COOL, about: "The mean level of this AP." },
  coverage: { title: "Coverage", unit: "APs", ramp: COOL, about: "How many APs are heard well." },
  error: { title: "Expected error", unit: "m", ramp: WARM, about: "Survey more where it is dark." },
};
const STEPS = 255;

let loaded = {};

const load = remembered(async (name, ap, floor, building, built) => {
  const key = JSON.stringify([name, ap, floor, building, built]);
  if (loaded.key === key && loaded.bitmap) return; // Only the connection changed.
  const mine = (loaded = { key, loading: true, aps: loaded.aps });
  try {
    const layer = await get(address(`/api/layers/${name}`, { floor, building, ap }));
    const cells = Uint8Array.from(atob(layer.cells), (character) => character.charCodeAt(0));
    Object.assign(mine, layer, KINDS[name], {
      cells,
      bitmap: paint(cells, layer.columns, KINDS[name].ramp),
    });
  } catch (error) {
    mine.problem = error.message;
  }
  mine.loading = false;
  update();
});

/** The chosen layer, if any: `loading`, with a `problem`, or with a `bitmap`. */
export function heat() {
  const { layer, ap, storey, site, online } = state;
  if (layer === "none" || !site.map.ready) return undefined;
  load(
    layer,
    layer === "signal" ? ap : null,
    storey.floor,
    storey.building,
    site.map.built,
    online,
  );
  return loaded;
}

function canvasOf(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
}

function paint(cells, columns, ramp) {
  const strip = canvasOf(STEPS + 1, 1);
  const gradient = (strip.fillStyle = strip.createLinearGradient(1, 0, STEPS + 1, 0));
  ramp.forEach((colour, at) => gradient.addColorStop(at / (ramp.length - 1), colour));
  strip.fillRect(1, 0, STEPS, 1); // Step 0 stays clear.
  const colours = new Uint32Array(strip.getImageData(0, 0, STEPS + 1, 1).data.buffer);
  const pixels = Uint32Array.from(cells, (step) => colours[step]);
  const context = canvasOf(columns, cells.length / columns);
  context.putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), columns), 0, 0);
  return context.canvas;
}

/** The layer's value at a place, in words. */
export function reading(
  { cells, columns, left, bottom, width, height, low, high, unit },
  { x, y },
) {
  const column = Math.floor(((x - left) / width) * columns);
  const row = Math.floor(((bottom + height - y) / width) * columns);
  const step = column >= 0 && column < columns && cells[row * columns + column];
  if (!step) return "not surveyed";
  const value = low + ((step - 1) / (STEPS - 1)) * (high - low);
  return `${value.toFixed(unit === "m" ? 1 : 0)} ${unit}`;
}

export const legend = ({ title, ramp, low, high, unit }) =>
  h(
    ".legend",
    h("b", title),
    h(".ramp", { "--ramp": `linear-gradient(to right, ${ramp})` }),
    h(".ends", h("span", `${low} ${unit}`), h("span", `${high} ${unit}`)),
  );
