// Scans whose time the collector cannot establish. No tap takes them until the surveyor dates them.

import { edit } from "../net/edits.js";
import { state } from "../state.js";
import { ask, show, toast } from "../ui/dialogs.js";
import { button, heading, item, list, note } from "../ui/widgets.js";
import { count, duration, pointName } from "../ui/words.js";

export const undatedNotes = () =>
  state.site.undated.map((scans) => [
    note(
      `${scans.device} sent ${count(scans.scans, "scan")} whose time is not known, as after a start out of the collector's reach. No tap has taken them.`,
      "warn",
    ),
    button("Say when they were taken", () => choose(scans)),
  ]);

function choose(scans) {
  const { device, boot, time, seconds } = scans;
  async function date(answer) {
    await edit("PUT", "/api/undated", { device, boot, ...answer });
    toast("Noted.", ["Change", () => choose(scans)]);
  }
  const option = (title, text, act) =>
    item({
      title,
      text,
      onclick: async () => {
        close();
        try {
          await act();
        } catch (error) {
          toast(error.message);
        }
      },
    });
  const slow = { name: "slow", label: "Seconds slow (minus if fast)", type: "number", step: "any" };
  const askHowSlow = () =>
    ask({ title: "How wrong was its clock?", fields: [slow] }, ({ slow }) =>
      date({ time: time + slow }),
    );
  const emptyTaps = state.site.visits.filter((visit) => visit.device === device && !visit.scans);
  const close = show(
    heading(
      "When did these scans begin?",
      `They cover ${duration(seconds)}. If you are not sure, leave them out and scan again.`,
    ),
    list(null, [
      ...emptyTaps.map(({ id, point }) =>
        option(
          point ? `At ${pointName(point)}` : "On the walk",
          "As you tapped, if the scanner started just then",
          () => date({ tap: id }),
        ),
      ),
      option("Its clock was right", new Date(1000 * time).toLocaleString(), () => date({ time })),
      option("Its clock was wrong", "By an amount that you know", askHowSlow),
      option("Leave them out", "They stay in the survey, unlabelled", () => date({})),
    ]),
    button("Cancel", () => close()),
  );
}
