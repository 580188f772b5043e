// Which APs of a device's last scan agree with the survey, and which do not.

import { address, get } from "../net/api.js";
import { show } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { heading, iconButton } from "../ui/widgets.js";
import { count } from "../ui/words.js";

const VERDICTS = {
  missing_aps: ["expected, not heard", "warn"],
  unexpected_aps: ["not heard there in the survey", "warn"],
  matched_aps: [],
  unknown_aps: ["new to the map"],
  ignored_aps: ["left out of the map"],
};

export async function explain(device, algorithm) {
  const found = await get(address("/api/devices/explain", { device, algorithm }));
  const dbm = (value) => (value == null ? "–" : value.toFixed(0));
  const rows = Object.entries(VERDICTS).flatMap(([key, [verdict, tone]]) =>
    found[key].map(({ bssid, ssid, rssi, surveyed }) =>
      h(
        "tr",
        { class: tone },
        h("td", ssid, h("small", [bssid, verdict].filter(Boolean).join(" · "))),
        h("td", dbm(rssi)),
        h("td", dbm(surveyed)),
      ),
    ),
  );
  const text = `The last scan of ${device} beside the survey at ${found.fix.point ?? "no point"}, in dBm.`;
  const close = show(
    heading(
      `${count(found.matched_aps.length, "AP")} matched`,
      text,
      null,
      iconButton("close", "Close", () => close()),
    ),
    h(
      "table",
      h(
        "tr",
        ["AP", "Now", "Survey"].map((title) => h("th", title)),
      ),
      rows,
    ),
  );
}
