// The page's copy of the site, and of what is worked out from its map.

import { isHere, storeys, remembered, state, update } from "../state.js";
import { address, call, get } from "./api.js";

const REST_SHARE = 4; // After a fetch, rest this many times as long: every saved scan is a change.
const MOST_REST_MS = 10_000;

let running = Promise.resolve();
let next;
let restedAt = 0;
let resting;

/** Fetch the site again. Calls that come during a fetch share the one after it. */
export function refresh() {
  next ??= running.then(() => {
    next = undefined;
    const fetched = load();
    running = fetched.catch(() => {});
    return fetched;
  });
  return next;
}

/** Like `refresh`, but a large survey is fetched less often, so that the page stays quick. */
export function refreshAtLeisure() {
  resting ??= running
    .then(
      () =>
        new Promise((resume) =>
          setTimeout(resume, Math.min(restedAt - performance.now(), MOST_REST_MS)),
        ),
    )
    .then(() => ((resting = undefined), refresh()));
  return resting;
}

async function load() {
  const [started, map] = [performance.now(), state.site?.map];
  const site = await get("/api/site");
  restedAt = performance.now() + REST_SHARE * (performance.now() - started);
  if (state.site?.map !== map) site.map = state.site.map; // News that came meanwhile is no older.
  update({ site });
  if (!storeys().some(isHere)) update({ storey: storeys()[0] ?? { floor: null, building: null } });
  mapChanged(state.site.map);
}

/** Change the site now. Unlike a surveyor's taps, this needs a connection. */
export async function edit(method, path, body) {
  const answer = await call(method, path, body);
  await refresh();
  return answer;
}

export function mapChanged(map) {
  state.site.map = map;
  update();
  if (map.ready) advise(map.built, state.online);
}

let advised; // The map that `state.advice` is about.

const advise = remembered((built, online) => {
  if (!online || advised === built) return;
  update({ advice: null });
  fetchAdvice();
});

/** A new map's advice comes in two steps, since on a large one the suspects take a while. */
export async function fetchAdvice() {
  const { built } = state.site.map;
  try {
    for (const quick of advised === built ? [false] : [true, false]) {
      const advice = await get(address("/api/map/advice", { quick }));
      if (built !== state.site.map.built) return;
      update({ advice });
    }
    advised = built;
  } catch (error) {
    update({ advice: state.advice ?? { caveat: error.message, suggestions: [], suspects: [] } });
  }
}
