// The Live tab: where each device is, by one algorithm or by three side by side.

import { camera, nearest } from "../map/camera.js";
import { reveal } from "../map/view.js";
import { state, update } from "../state.js";
import { h } from "../ui/dom.js";
import { button, heading, item, list, row, select, stats } from "../ui/widgets.js";
import { duration, storeyName, metres, percent } from "../ui/words.js";
import { health, noDevice } from "./devices.js";
import { explain } from "./explain.js";
import { noMap } from "./map.js";
import { drawTrack, isFresh, isPlaced, record, tracks } from "./tracks.js";

const COLOURS = ["#3478f6", "#e8710a", "#c944c4", "#0aa3a3", "#7a9a01", "#e5484d"];
const PUBLISHED = ["wknn-sap", "wsknn"];
const ALL_THREE = "compare";
const MOST_DETAILED = 12; // Past this many devices, only the followed one has a trail and a radius.
const MOST_LISTED = 50;

/** The algorithms to listen to. The first is the one that the headline gives. */
export function algorithms() {
  const { algorithms: known, default_algorithm: usual } = state.site;
  if (state.algorithm === ALL_THREE)
    return [usual, ...PUBLISHED.filter((name) => known.includes(name))];
  return [state.algorithm ?? usual];
}

const algorithmName = (name) =>
  name === state.site.default_algorithm ? `${name} (default)` : name.toUpperCase();
const latest = (track, algorithm = algorithms()[0]) => track.trails[algorithm]?.at(-1);
const colourOf = (number) => COLOURS[number % COLOURS.length];

/** The device in the headline: the one followed, or else one that is on this floor now. */
function focus() {
  const all = [...tracks.values()];
  return (
    tracks.get(state.followed) ??
    all.find((track) => isFresh(track) && isPlaced(latest(track))) ??
    all.find(isFresh) ??
    all[0]
  );
}

export function located(message) {
  const first = tracks.size === 0;
  record(message);
  if (first && tracks.size === 1) state.followed ??= focus().device;
  if (state.tab !== "live") return;
  keepInSight();
  update();
}

function keepInSight() {
  const fix = tracks.has(state.followed) && latest(focus());
  if (fix && fix.status !== "unknown") reveal(fix);
}

function follow(followed) {
  update({ followed });
  keepInSight();
}

export const liveTab = {
  label: "Live",
  faint: true,

  panel() {
    if (!state.site.map.ready) return noMap();
    const track = focus();
    if (!track && !state.devices.length) return noDevice();
    if (!track)
      return heading(
        "Waiting for a scan",
        `Is agent scan --upload running? ${state.devices[0].device}: ${health(state.devices[0])}`,
      );
    const choices = [
      ...state.site.algorithms.map((name) => [name, algorithmName(name)]),
      [ALL_THREE, "Compare three"],
    ];
    return [
      headline(track),
      state.algorithm === ALL_THREE ? comparison(track) : figures(latest(track)),
      row(
        select("Algorithm", choices, state.algorithm ?? algorithms()[0], (algorithm) =>
          update({ algorithm }),
        ),
        button("Why here?", () => explain(track.device, algorithms()[0])),
      ),
      list("Tap a device to follow it", [...tracks.values()].slice(0, MOST_LISTED).map(listed)),
    ];
  },

  room: () => (focus() && isFresh(focus()) ? place(latest(focus())) : undefined),

  /** Whoever pans the followed device out of sight wants to look elsewhere. */
  panned() {
    const fix = state.followed && tracks.has(state.followed) && latest(focus());
    if (isPlaced(fix) && !camera.sees(camera.toScreen(fix), -20)) update({ followed: null });
  },

  tapped(at) {
    const dots = [...tracks.values()].map((track) => ({ ...latest(track), device: track.device }));
    follow(nearest(dots.filter(isPlaced), at, 24)?.device);
  },

  draw(pen) {
    const chosen = focus();
    if (!chosen) return false;
    const draw = (track, algorithm, number, look) =>
      drawTrack(pen, track.trails[algorithm] ?? [], {
        colour: colourOf(number),
        fresh: isFresh(track),
        detailed: track === chosen || tracks.size <= MOST_DETAILED,
        ...look,
      });
    const [first] = algorithms();
    const others = [...tracks.values()].filter((track) => track !== chosen);
    const moving =
      state.algorithm === ALL_THREE
        ? algorithms().map((name, at) => draw(chosen, name, at, { size: 12 - 3.5 * at })) // Rings, when they agree.
        : [...others, chosen].map((track) =>
            draw(track, first, track.number, { label: track.device }),
          );
    return moving.includes(true);
  },
};

function place(fix) {
  if (!fix || fix.status === "unknown") return "Position unknown";
  return fix.zone ?? (fix.x == null ? fix.point : `${fix.x.toFixed(1)}, ${fix.y.toFixed(1)}`);
}

function headline(track) {
  const fix = latest(track);
  const problem = state.devices.find(
    ({ device, state }) => device === track.device && state !== "ok",
  );
  const warn = (text) => heading(place(fix), `${track.device}: ${text}`, "warn");
  if (problem && state.online) return warn(health(problem));
  if (!isFresh(track)) return warn(`last seen ${duration((Date.now() - track.at) / 1000)} ago.`);
  if (fix?.status === "unknown")
    return warn("it hears no AP that the map knows. Survey there, then rebuild the map.");
  if (fix?.status === "uncertain")
    return warn("its scan fits the map badly. If it stays so, survey there.");
  return heading(
    place(fix),
    [track.device, fix?.floor != null && storeyName(fix)].filter(Boolean).join(" · "),
  );
}

const trust = (fix) =>
  fix.radius == null ? `${percent(fix.probability)} likely` : `± ${metres(fix.radius)}`;

function figures(fix) {
  if (!fix || fix.status === "unknown") return null;
  if (fix.radius == null) return stats([percent(fix.probability), "likely"]);
  return stats([metres(fix.x), "x"], [metres(fix.y), "y"], [trust(fix), "9 times in 10"]);
}

function summary(fix) {
  if (!fix || fix.status === "unknown") return place(fix);
  return [place(fix), fix.floor != null && storeyName(fix), trust(fix)].filter(Boolean).join(" · ");
}

const comparison = (track) =>
  h(
    ".key",
    algorithms().map((name, at) =>
      h(
        "div",
        h("span.mark", { "--colour": colourOf(at) }),
        h("b", algorithmName(name)),
        h("small", summary(latest(track, name))),
      ),
    ),
  );

const listed = (track) =>
  item({
    title: track.device,
    text: summary(latest(track)),
    colour: isFresh(track) ? colourOf(track.number) : "var(--wall)",
    pressed: track.device === state.followed,
    onclick: () => follow(track.device),
  });
