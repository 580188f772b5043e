// Changes to the survey wait here, in order and across reloads, until the collector has them.
// Each is safe to send twice. Those of another survey wait until that one is served again.

import { update } from "../state.js";
import { Unreachable, about, call } from "./api.js";

const KEY = "wifiloc-outbox";
const RETRY_MS = 2000;

export const outbox = { answered() {}, refused() {} };

/** The phone's clock. The collector uses only differences, so it may be wrong. */
export const now = () => Date.now() / 1000;

const stored = () => JSON.parse(localStorage[KEY] ?? "[]");
const isForeign = ({ survey }) => survey && survey !== about.survey;

export const waiting = () => stored().filter((request) => !isForeign(request));

function keep(requests) {
  localStorage[KEY] = JSON.stringify([...stored().filter(isForeign), ...requests]);
  update();
}

export function send(method, path, body) {
  const requests = waiting();
  const last = requests.at(-1);
  if (method === "PUT" && last?.method === method && last.path === path) requests.pop();
  keep([...requests, { method, path, body, survey: about.survey }]);
  flush();
}

let flushing = false;

export async function flush() {
  if (flushing) return;
  flushing = true;
  for (let request; (request = waiting()[0]);) {
    const { method, path, body } = request;
    try {
      outbox.answered(
        await call(method, path, body?.start ? { ...body, now: now() } : body),
        request,
      );
    } catch (error) {
      if (error instanceof Unreachable) {
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
        continue;
      }
      outbox.refused(error, request);
    }
    // A newer version may have taken its place meanwhile.
    const [first, ...rest] = waiting();
    if (JSON.stringify(first) === JSON.stringify(request)) keep(rest);
  }
  flushing = false;
}
