// Edits, Undo and Redo. The collector's journal is the record of them; the page adds to it only
// the requests that are still on their way, so that Undo works in a dead zone too.

import { state, update } from "../state.js";
import { toast } from "../ui/dialogs.js";
import { iconButton, note } from "../ui/widgets.js";
import { Unreachable, call, newId } from "./api.js";
import { send } from "./outbox.js";
import { refresh, showSite, unseen } from "./site.js";

/** The frame of the places that the user has tapped. */
const tappedFrame = () => state.tool?.frame ?? state.site.frame;

let unanswered; // The same request again is the same edit, which may have been made.

/** Change the plans now. Unlike a surveyor's taps, this needs a connection. */
export async function edit(method, path, body) {
  const what = JSON.stringify([method, path, body, body?.size, body?.lastModified]);
  if (unanswered?.what !== what) unanswered = { what, id: newId(), frame: tappedFrame() };
  const answer = await call(method, path, body, unanswered).catch((error) => {
    if (!(error instanceof Unreachable)) unanswered = undefined;
    throw error;
  });
  await refresh();
  unanswered = undefined;
  return answer;
}

/** Change the survey when the collector can be reached. `label` stands in until then. */
export function queue(label, request) {
  const entry = { id: newId(), label };
  send({ id: entry.id, frame: tappedFrame(), ...request, label });
  showSite();
  toast(`${state.online ? "Done" : "Kept to send"}: ${label}.`, ["Undo", () => turn(entry, true)]);
}

function history(topic) {
  let entries = state.site.edits;
  for (const { id, label, turns, undone } of unseen()) {
    if (turns) entries = entries.map((each) => (each.id === turns ? { ...each, undone } : each));
    else if (label && !entries.some((each) => each.id === id)) {
      const kept = entries.filter((each) => each.topic !== "survey" || !each.undone);
      entries = [...kept, { id, topic: "survey", label, undone: false }];
    }
  }
  entries = entries.filter((each) => each.topic === topic);
  const at = entries.findLastIndex((each) => !each.undone);
  return { last: entries[at], next: entries[at + 1] };
}

function turn(entry, undone) {
  const { id, label } = entry;
  unanswered = undefined;
  send({ method: "POST", path: `/api/edits/${id}/${undone ? "undo" : "redo"}`, turns: id, undone });
  if (state.visit?.id === id) update({ visit: null });
  showSite();
  toast(`${undone ? "Undone" : "Redone"}: ${label}.`, [
    undone ? "Redo" : "Undo",
    () => turn(entry, !undone),
  ]);
}

/** Undo keeps its place under the thumb, whether or not there is something to redo. */
export function undoButtons(topic) {
  const { last, next } = history(topic);
  return [
    next && iconButton("redo", "Redo", () => turn(next, false)),
    iconButton("undo", "Undo", () => turn(last, true), !last),
  ];
}

export function undoNote(topic) {
  const { last, next } = history(topic);
  const parts = [last && `Undo: ${last.label}`, next && `Redo: ${next.label}`];
  return note(parts.filter(Boolean).join(" · "));
}
