// Numbers and places, as people read them.

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const metres = (value) => `${value.toFixed(value < 100 ? 1 : 0)} m`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const pointName = (point) => point.name ?? `${point.x.toFixed(1)}, ${point.y.toFixed(1)}`;

const buildingName = (name) => (/^\d+$/.test(name) ? `Building ${name}` : name);

export const storeyName = ({ floor, building }) =>
  [buildingName(building), floor != null && `Floor ${floor}`].filter(Boolean).join(" · ") || "One floor";

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
