// The pieces that the tabs are made of.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** `kind` is a class: primary, danger or tile. */
export const button = (label, onclick, { kind, symbol, disabled } = {}) =>
  h("button", { type: "button", class: kind, onclick, disabled }, symbol && icon(symbol), label);

export const iconButton = (symbol, label, onclick, disabled) =>
  h(
    "button.icon",
    { type: "button", "aria-label": label, title: label, onclick, disabled },
    icon(symbol),
  );

/** What is going on and what to do next. `tone` is good, warn or bad. */
export const heading = (title, text, tone, aside) =>
  h(
    "header",
    { class: tone },
    tone && h("span.badge", icon(tone === "good" ? "check" : "warning")),
    h("div", h("h1", title), text && h("p", text)),
    aside,
  );

export const row = (...children) => h(".row", children);

export const note = (text, tone) => h("p.note", { class: tone }, text);

/** `options` are [value, label] pairs, here and in `segments`. */
export const select = (label, options, value, choose) =>
  h(
    "select",
    { "aria-label": label, onchange: (event) => choose(options[event.target.selectedIndex][0]) },
    options.map(([each, text]) => h("option", { value: each, selected: each === value }, text)),
  );

export const segments = (label, options, value, choose) =>
  h(
    ".segments",
    { role: "group", "aria-label": label },
    options.map(([each, text]) =>
      h(
        "button",
        { type: "button", "aria-pressed": each === value, onclick: () => choose(each) },
        text,
      ),
    ),
  );

export const progress = (share) =>
  h(".progress", {
    role: "progressbar",
    "aria-valuenow": Math.round(100 * share),
    "--share": share,
  });

/** `figures` are [value, label] pairs. */
export const stats = (...figures) =>
  h(
    ".stats",
    figures.map(([value, label]) => h("div", h("b", String(value)), h("span", label))),
  );

/** One line of a list; `mark` is a colour or a short text. */
export const item = ({ title, text, colour, mark, onclick, pressed = false }) =>
  h(
    "button.item",
    { type: "button", onclick, "aria-pressed": pressed },
    h("span.mark", { "--colour": colour ?? "var(--soft)" }, mark),
    h("span.words", h("b", title), text && h("small", text)),
  );

export const list = (title, items) =>
  items.length > 0 && h(".list", title && h("h2", title), items);
