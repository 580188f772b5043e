// Taps as the phone knows them. They need no connection: the collector is told when
// each began and ended, and files the scans of that time whenever both have arrived.

import { address } from "../net/api.js";
import { now, outbox, send } from "../net/outbox.js";
import { refresh } from "../net/site.js";
import { state, update } from "../state.js";
import { toast } from "../ui/dialogs.js";
import { getReady, signal } from "../ui/signal.js";

const SPARE_SHARE = 1.1; // Out of touch, a visit lasts this much longer than its scans should take,
const SPARE_S = 1; // and this.

const pathOf = (id) => `/api/visits/${id}`;

/** How to take back each change, oldest first. Those of visits are kept under their ids. */
const undoable = new Map();

/** The device that surveys. Among several it is never guessed: another's scans would spoil the map. */
export function surveyor() {
  const { devices } = state;
  return devices.length === 1 ? devices[0] : devices.find(({ device }) => device === state.device);
}

/** Whether the surveyor should still be standing at the point, or is still on the walk. */
export function isRunning({ sent, progress } = state.visit ?? {}) {
  return Boolean(sent) && sent.end == null && !["done", "failed"].includes(progress?.state);
}

/** Whether scans are being counted as they are taken. If not, the visit goes by the clock. */
export const isInTouch = () => state.online && state.visit.progress?.state !== "waiting";

function begin(details, extra) {
  getReady();
  const id = Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) =>
    part.toString(36).padStart(7, "0"),
  ).join("");
  const { device } = surveyor();
  update({ device, selected: null, visit: { id, sent: { device, start: now() }, ...extra } });
  amend(details);
  return id;
}

function amend(changes) {
  const visit = { ...state.visit, sent: { ...state.visit.sent, ...changes } };
  update({ visit });
  send("PUT", pathOf(visit.id), visit.sent);
}

export function startVisit(point) {
  stop();
  const { samples } = state;
  const deadline = now() + (SPARE_SHARE * samples) / (surveyor().rate || 1) + SPARE_S;
  const id = begin({ point, samples }, { deadline });
  undoable.set(id, () => discard(id));
}

export function addWaypoint({ x, y }) {
  const waypoint = () => ({ monotonic: now(), x, y, ...state.storey });
  if (!isRunning()) begin({ waypoints: [] });
  amend({ waypoints: [...state.visit.sent.waypoints, waypoint()] });
}

export function undoWaypoint() {
  const waypoints = state.visit.sent.waypoints.slice(0, -1);
  if (waypoints.length) amend({ waypoints });
  else forget(state.visit.id);
}

export function stop(end = now()) {
  if (!isRunning()) return;
  const { id, sent } = state.visit;
  if (sent.waypoints?.length < 2) return forget(id);
  amend({ end });
  if (sent.waypoints) undoable.set(id, () => discard(id));
}

export function retry() {
  const { id, sent } = state.visit;
  forget(id);
  startVisit(sent.point);
}

function forget(id, device) {
  undoable.delete(id);
  send("DELETE", device ? address(pathOf(id), { device }) : pathOf(id));
  if (state.visit?.id === id) update({ visit: null });
}

/** Take a visit out of the survey. Its scans stay, unlabelled. */
export function discard(id, device) {
  if (state.visit?.id === id) stop(); // Or it would go on recording once it is put back.
  forget(id, device);
  const restore = `${pathOf(id)}/restore`;
  const putBack = () => send("POST", device ? address(restore, { device }) : restore);
  toast("Taken out of the survey.", ["Put back", putBack]);
}

/** Let Undo call `reverse`. Returns the function that does so out of turn. */
export function offerUndo(reverse) {
  const takeBack = () => undoable.delete(reverse) && reverse();
  undoable.set(reverse, takeBack);
  return takeBack;
}

export const canUndo = () => undoable.size > 0 || Boolean(state.visit);

export function undo() {
  if (undoable.size) [...undoable.values()].at(-1)();
  else if (state.visit) discard(state.visit.id);
}

/** News of a visit from the collector. */
export function progressed(progress) {
  const { visit } = state;
  if (visit?.id !== progress.id) {
    if (progress.state === "failed" && undoable.has(progress.id))
      toast(`An earlier point needs scanning again. ${progress.message}`);
    return;
  }
  // An answer can be overtaken by the stream's later news.
  if (progress.state === "recording" && visit.sent.point && progress.scans < visit.progress?.scans)
    return;
  const wasRunning = isRunning();
  update({ visit: { ...visit, progress } });
  if (progress.state === "failed" && visit.progress?.state !== "failed") {
    signal("bad");
    if (state.tab !== "survey") toast(`The last point needs scanning again. ${progress.message}`);
  } else if (wasRunning && !isRunning()) signal("good");
}

outbox.answered = (answer, { method }) => method === "PUT" && answer.state && progressed(answer);

outbox.refused = (error, { method, path }) => {
  if (method === "PUT" && path === pathOf(state.visit?.id) && !state.visit.progress)
    update({ visit: null });
  toast(error.message);
  refresh();
  signal("bad");
};

// Without an end, the scans taken on the way to the next point could be filed under this one.
setInterval(() => {
  if (!state.site || !isRunning() || !state.visit.deadline || isInTouch()) return;
  if (now() < state.visit.deadline) return update();
  stop(Math.max(state.visit.deadline, now() - 1));
  signal(state.online && surveyor()?.state === "stalled" ? "bad" : "good");
}, 500);
