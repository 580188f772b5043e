// Floor plans as bitmaps.

import { get } from "../net/api.js";
import { remembered, state, update } from "../state.js";
import { toast } from "../ui/dialogs.js";

const SMALLEST_PX = 700;

/** A picture and copies of half the size each: shrinking a large one at once loses thin walls. */
export async function decode(file) {
  const sizes = [await createImageBitmap(file).catch(() => null)];
  if (!sizes[0])
    throw new Error(
      "That file is not a picture. Choose a PNG or a JPEG; for a PDF, take a screenshot.",
    );
  for (let last; (last = sizes.at(-1)).width > SMALLEST_PX;) {
    const [width, height] = [last.width, last.height].map((side) => Math.ceil(side / 2));
    const half = Object.assign(document.createElement("canvas"), { width, height });
    half.getContext("2d").drawImage(last, 0, 0, width, height);
    sizes.push(half);
  }
  return sizes;
}

/** The smallest of `sizes` that is sharp at this width on the screen. */
export const sized = (sizes, pixels) =>
  sizes.findLast(({ width }) => width >= pixels * devicePixelRatio) ?? sizes[0];

/** Every plan that was fetched stays, packed, so that a change of floor works in a dead zone. */
const files = new Map();

export function fetchPlans() {
  for (const { image } of state.site.plans) if (image) file(image).catch(() => {});
}

function file(url) {
  if (!files.has(url))
    files.set(
      url,
      get(url).catch((error) => (files.delete(url), Promise.reject(error))),
    );
  return files.get(url);
}

let shown = {};

const open = remembered((url) => {
  if (shown.url === url && shown.sizes) return;
  const mine = (shown = { url });
  file(url)
    .then(decode)
    .then(
      (sizes) => update(void (mine.sizes = sizes)),
      (error) => toast(`The plan did not load. ${error.message}`),
    );
});

/** A plan's `decode`d picture, once it is there. */
export function pictureOf(plan) {
  if (!plan?.image) return undefined;
  open(plan.image, state.online);
  return shown.sizes;
}
