// Fingers, mouse and keys, turned into pans, zooms and taps.

import { camera } from "./camera.js";

const TAP_SLOP_PX = 10; // A walker's thumb slides this far without meaning to.
const KEY_STEP_PX = 40;
const KEY_PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const KEY_ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

export function listen(canvas, { tapped, moved }) {
  const fingers = new Map();
  let tapping = false;

  function pixel(event) {
    const box = canvas.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  function grip() {
    const [a, b = a] = fingers.values();
    return {
      left: (a[0] + b[0]) / 2,
      top: (a[1] + b[1]) / 2,
      spread: Math.hypot(a[0] - b[0], a[1] - b[1]),
    };
  }

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, pixel(event));
    tapping = fingers.size === 1;
  };

  canvas.onpointermove = (event) => {
    if (!fingers.has(event.pointerId)) return;
    const [before, now] = [grip(), pixel(event)];
    if (tapping && Math.hypot(now[0] - before.left, now[1] - before.top) < TAP_SLOP_PX) return;
    tapping = false;
    fingers.set(event.pointerId, now);
    const after = grip();
    camera.pan(after.left - before.left, after.top - before.top);
    if (before.spread && after.spread)
      camera.zoom(after.spread / before.spread, after.left, after.top);
    moved();
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => fingers.delete(event.pointerId);

  // A tap acts on the click, which comes last: a dialog opened sooner would catch that click.
  let lastDown;
  canvas.addEventListener("pointerdown", (event) => (lastDown = pixel(event)));
  canvas.onclick = () => tapping && tapped(camera.toFloor(...lastDown));

  canvas.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    camera.zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 400)), ...pixel(event)); // Ctrl: a touchpad's pinch.
    moved();
  };

  // Keys bring up a cross in the middle, and Enter taps only while that shows.
  for (const type of ["pointerdown", "blur"])
    canvas.addEventListener(type, () => canvas.classList.remove("aiming"));

  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") {
      if (canvas.classList.contains("aiming")) tapped({ x: camera.x, y: camera.y });
    } else if (event.key in KEY_PANS)
      moved(camera.pan(...KEY_PANS[event.key].map((way) => way * KEY_STEP_PX)));
    else if (event.key in KEY_ZOOMS) moved(camera.zoom(KEY_ZOOMS[event.key]));
    else return;
    canvas.classList.add("aiming");
    event.preventDefault();
  };
}
