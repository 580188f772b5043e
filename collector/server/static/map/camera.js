// Which metres are on the screen. y points up on the floor and down on the screen.

const SCALES = [0.01, 2000]; // Pixels a metre.
const MARGIN_PX = { side: 24, top: 64, bottom: 40 }; // Clear of the controls.

export const camera = {
  x: 0, // The metres at the middle.
  y: 0,
  scale: 20,
  width: 0,
  height: 0,

  toScreen({ x, y }) {
    return [
      this.width / 2 + (x - this.x) * this.scale,
      this.height / 2 - (y - this.y) * this.scale,
    ];
  },

  toFloor(left, top) {
    return {
      x: this.x + (left - this.width / 2) / this.scale,
      y: this.y - (top - this.height / 2) / this.scale,
    };
  },

  /** A box of metres as the arguments of `rect` and `drawImage`. */
  rectangle({ left, bottom, width, height }) {
    return [
      ...this.toScreen({ x: left, y: bottom + height }),
      width * this.scale,
      height * this.scale,
    ];
  },

  sees([left, top], margin = 0) {
    return (
      left >= -margin &&
      top >= -margin &&
      left <= this.width + margin &&
      top <= this.height + margin
    );
  },

  pan(right, down) {
    this.x -= right / this.scale;
    this.y += down / this.scale;
  },

  /** Zoom about a pixel, which keeps its metres. */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const held = this.toFloor(left, top);
    this.scale = Math.min(Math.max(this.scale * factor, SCALES[0]), SCALES[1]);
    const [nowLeft, nowTop] = this.toScreen(held);
    this.pan(left - nowLeft, top - nowTop);
  },

  fit({ left, bottom, width, height }) {
    const across = Math.max(this.width - 2 * MARGIN_PX.side, 50);
    const down = Math.max(this.height - MARGIN_PX.top - MARGIN_PX.bottom, 50);
    this.scale = Math.min(across / width, down / height);
    this.x = left + width / 2;
    this.y = bottom + height / 2;
    this.pan(0, (MARGIN_PX.top - MARGIN_PX.bottom) / 2);
  },
};

/** The box around places, at least `least` metres each way. */
export function bounds(places, least = 0) {
  let [left, bottom, right, top] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y } of places) {
    left = Math.min(left, x);
    right = Math.max(right, x);
    bottom = Math.min(bottom, y);
    top = Math.max(top, y);
  }
  const [width, height] = [Math.max(right - left, least), Math.max(top - bottom, least)];
  return { left: (left + right - width) / 2, bottom: (bottom + top - height) / 2, width, height };
}

export const diagonal = ({ left, bottom, width, height }) => [
  { x: left, y: bottom },
  { x: left + width, y: bottom + height },
];

export const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** The place that a finger at `at` means, if any is within `pixels`. */
export function nearest(places, at, pixels = 18) {
  let [best, reach] = [undefined, pixels / camera.scale];
  for (const place of places) {
    if (place.x != null && distance(place, at) < reach)
      [best, reach] = [place, distance(place, at)];
  }
  return best;
}
