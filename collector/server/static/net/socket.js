// The stream of news from the collector, opened again whenever it drops.

import { update } from "../state.js";
import { address, token } from "./api.js";

const SILENCE_MS = 5000; // The collector speaks every second; a dead zone closes nothing.
const RETRY_MS = 1500;

let socket, timer;

/** Hand each message to the handler of its type; `open` and `lost` hear of the connection. */
export function connect(query, handlers) {
  const again = () => connect(query, handlers);

  function lost() {
    hangUp();
    update({ online: false });
    handlers.lost();
    timer = setTimeout(again, RETRY_MS);
  }

  hangUp();
  const url = location.origin.replace("http", "ws") + address("/api/live", query);
  socket = new WebSocket(url, ["wifiloc", `token.${encodeURIComponent(token)}`]);
  timer = setTimeout(lost, SILENCE_MS);
  socket.onclose = lost;
  socket.onopen = () => {
    update({ online: true });
    handlers.open();
  };
  socket.onmessage = ({ data }) => {
    clearTimeout(timer);
    timer = setTimeout(lost, SILENCE_MS);
    const message = JSON.parse(data);
    handlers[message.type]?.(message);
  };
}

function hangUp() {
  clearTimeout(timer);
  if (!socket) return;
  socket.onopen = socket.onmessage = socket.onclose = null;
  socket.close();
}
