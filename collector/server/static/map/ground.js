// What lies still on a floor: its plan, the heat layer, rooms, walks and points.

import { isHere } from "../state.js";
import { bounds, camera } from "./camera.js";
import { sized } from "./pictures.js";

const MOST_NAMES = 150; // With more points in sight, names would be only noise.

export const corners = (room) => room.outline.map(([x, y]) => ({ x, y }));

/** The round number of metres that is at least this many pixels long. */
function roundMetres(pixels) {
  const least = pixels / camera.scale;
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((times) => times * power).find((metres) => metres >= least);
}

export function drawDraft(pen, { sizes, box }) {
  drawPlan(pen, box, sizes);
}

export function drawGround(pen, { plan, rooms, points, walks }, picture, layer, faint) {
  if (plan) drawPlan(pen, plan, picture);
  if (layer) drawHeat(pen, layer, plan, points);
  else if (!picture) drawGrid(pen, plan);
  for (const room of rooms) pen.line(corners(room), { closed: true, stroke: picture ? "accent" : "wall", width: 1.5 });
  for (const { waypoints } of walks) drawWalk(pen, waypoints, { alpha: faint ? 0.25 : 0.7 });
  const inSight = drawPoints(pen, points, faint, layer ? "ink" : faint ? "wall" : "good");
  for (const room of rooms) {
    const { left, bottom, width, height } = bounds(corners(room));
    if (width * camera.scale < 30) continue;
    const look = { colour: layer || picture ? "ink" : "soft", size: 11, room: width * camera.scale - 2 };
    pen.text({ x: left + width / 2, y: bottom + height / 2 }, room.name, look);
  }
  if (!faint && inSight.length <= MOST_NAMES) {
    for (const point of inSight) if (point.name) pen.text(point, point.name, { down: 15, size: 11 });
  }
  drawScale(pen);
}

function drawPlan(pen, box, picture) {
  const rectangle = (path) => path.rect(...camera.rectangle(box));
  pen.shape(rectangle, { fill: picture ? "white" : "paper" });
  if (picture) {
    pen.picture(sized(picture, box.width * camera.scale), box);
    pen.shape(rectangle, { fill: "shade" });
  }
  pen.shape(rectangle, { stroke: "wall" });
}

function drawHeat(pen, layer, plan, points) {
  pen.context.save();
  if (plan) {
    // The layer reaches past the outer points, but should not spill over the outer walls.
    const edges = [{ x: plan.left, y: plan.bottom }, { x: plan.left + plan.width, y: plan.bottom + plan.height }];
    pen.shape((path) => path.rect(...camera.rectangle(bounds([...edges, ...points]))), {});
    pen.context.clip();
  }
  pen.picture(layer.bitmap, layer, plan?.image ? 0.65 : 0.85);
  pen.context.restore();
}

function drawGrid(pen, plan) {
  const step = roundMetres(18) * camera.scale;
  const [x, y, width, height] = plan ? camera.rectangle(plan) : [0, 0, camera.width, camera.height];
  const [left, top] = [Math.max(x, 0), Math.max(y, 0)];
  const [right, bottom] = [Math.min(x + width, camera.width), Math.min(y + height, camera.height)];
  const origin = camera.toScreen({ x: 0, y: 0 });
  const first = (edge, zero) => zero + Math.ceil((edge - zero) / step) * step;
  const { context } = pen;
  if (right < left || bottom < top) return;
  context.fillStyle = pen.colour("grid");
  for (let at = first(left, origin[0]); at < right; at += step) context.fillRect(Math.round(at), top, 1, bottom - top);
  for (let at = first(top, origin[1]); at < bottom; at += step) context.fillRect(left, Math.round(at), right - left, 1);
}

export function drawWalk(pen, waypoints, { colour = "good", width = 3, alpha = 1 }) {
  pen.shape((path) => {
    waypoints.forEach((waypoint, at) => {
      if (isHere(waypoint)) path[at && isHere(waypoints[at - 1]) ? "lineTo" : "moveTo"](...camera.toScreen(waypoint));
    });
  }, { stroke: colour, width, alpha });
}

/** Dots shrink as they crowd, down to squares, which cost least to draw. Returns those in sight. */
function drawPoints(pen, points, faint, colour) {
  const inSight = points.filter((point) => camera.sees(camera.toScreen(point), 8));
  const { width, height } = bounds(inSight, 10);
  const apart = Math.sqrt((width * height) / inSight.length) * camera.scale;
  const radius = Math.min(Math.max(apart / 5, 0.75), faint ? 2 : 5.5);
  const { context } = pen;
  for (const point of inSight) {
    const fill = point.scans ? colour : "warn";
    if (radius > 2.5 || inSight.length < 1000) {
      pen.circle(point, radius, { fill, stroke: radius > 3 && "paper", width: 1.5, alpha: faint ? 0.5 : 1 });
    } else {
      const [left, top] = camera.toScreen(point);
      context.fillStyle = pen.colour(fill);
      context.fillRect(left - radius, top - radius, 2 * radius, 2 * radius);
    }
  }
  return inSight;
}

function drawScale(pen) {
  const metres = roundMetres(44);
  const start = camera.toFloor(16, camera.height - 14);
  const along = (share) => ({ x: start.x + share * metres, y: start.y });
  pen.line([start, along(1)], { stroke: "ground", width: 5 });
  pen.line([start, along(1)], { stroke: "soft", width: 2 });
  pen.text(along(0.5), `${+metres.toPrecision(1)} m`, { colour: "soft", size: 11, down: -11, halo: "ground" });
}
