// The stream of news from the collector, opened again whenever it drops.
// It comes over a WebSocket or else as server-sent events: Safari refuses a WebSocket to a
// certificate that it does not trust, even after the user has accepted the page.

import { update } from "../state.js";
import { address, token } from "./api.js";

const SILENCE_MS = 5000; // The collector speaks every second; a dead zone closes nothing.
const RETRY_MS = 1500;

let latest; // Each call of `connect` ends the one before.

/** Hand each message to the handler of its type; `open` and `lost` hear of the connection. */
export async function connect(query, handlers) {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  const path = address("/api/live", query);
  while (!signal.aborted) {
    for (const read of [readSocket, readEvents]) {
      if (signal.aborted || (await listen(read, path, handlers, signal))) break;
    }
    if (signal.aborted) return;
    update({ online: false });
    handlers.lost();
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

/** Listen until the connection ends or falls silent. Returns whether anything was heard. */
async function listen(read, path, handlers, replaced) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let heard = false;
  let timer = setTimeout(hangUp, SILENCE_MS);
  replaced.addEventListener("abort", hangUp, { signal: connection.signal });

  function hear(text) {
    clearTimeout(timer);
    timer = setTimeout(hangUp, SILENCE_MS);
    if (!heard) {
      heard = true;
      update({ online: true });
      handlers.open();
    }
    const message = JSON.parse(text);
    handlers[message.type]?.(message);
  }

  await read(path, hear, connection.signal).catch(() => {});
  clearTimeout(timer);
  hangUp();
  return heard;
}

function readSocket(path, hear, signal) {
  return new Promise((ended) => {
    const url = location.origin.replace("http", "ws") + path;
    const socket = new WebSocket(url, ["wifiloc", `token.${encodeURIComponent(token)}`]);
    socket.onmessage = ({ data }) => hear(data);
    socket.onclose = ended;
    signal.onabort = () => {
      socket.close();
      ended();
    };
  });
}

/** EventSource cannot send the token as a header, so this reads the events itself. */
async function readEvents(path, hear, signal) {
  const response = await fetch(path, { headers: { Authorization: `Bearer ${token}` }, signal });
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop();
    for (const event of events) hear(event.slice("data: ".length));
  }
}
