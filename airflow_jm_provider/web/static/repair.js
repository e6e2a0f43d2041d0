// Mending: the preview of a repair, and marking cycles as done.
import { cameFrom, route, settings } from "./address.js";
import { post } from "./api.js";
import { controls } from "./controls.js";
import { button, dateSpan, dialog, empty, fill, h, labelled, notice, some } from "./dom.js";
import { session } from "./host.js";
import { PER_LANE } from "./lanes.js";
import { planning } from "./planning.js";

/** `what` is {targets, from, to}. With no targets it is every pipeline. */
export const repairLink = (what, label, attributes) => session.mayRun && h("a.button", { href: route("repair", what), ...attributes }, label);

export function repairView() {
  if (!session.mayRun) return empty("You may not start a repair", "Ask for a role that may run DAGs.");
  const [values, remember] = settings({ targets: [], from: "", to: "", groups: 1, allowLoss: false });
  async function load() {
    const body = { ...values, from: values.from || null, to: values.to || null };
    return { plan: await post("repair", body, { dryRun: true, perLane: PER_LANE }), body };
  }
  const instead = ({ plan }) => plan && !plan.stepCount && empty("There is nothing to repair", "No cycle here needs to run again.");
  const { preview, refusal, start, changed, submit } = planning("repair", "Start repair", load, instead);
  const { range, groups, allowLoss } = controls(values, (changes) => changed(remember(changes)));
  const form = h(
    "form.card",
    { onsubmit: submit },
    h("p.muted.lead", "A repair runs the least that makes these dates right: what is missing, failed or stale upstream first, and only the tasks that need it."),
    h("div.row", range(`${values.from}${values.to}`.includes("T")), groups()),
    allowLoss(),
    refusal,
    h("div.toolbar.end", h("a.button", { href: cameFrom() ?? route("") }, "Cancel"), start),
  );
  return [h("header.toolbar", h("h1", "Repair ", h("span.muted", some(values.targets) || "every pipeline"))), h("div.form", form, preview)];
}

/** `done` is called once cycles have been marked. */
export const markButton = (what, done, attributes) => session.mayRun && button("Mark…", () => askToMark(what, done), attributes);

function askToMark({ targets, from, to }, done) {
  const [reason, refusal] = [h("input", { required: true, pattern: ".*\\S.*", maxlength: 500, autofocus: true, placeholder: "The vendor sent no file for this date" }), h("div")];
  const confirm = h("button.primary", { type: "submit" }, "Mark as done");
  const [left, cycles] = [[...targets], []];
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      for (; left.length; left.shift()) cycles.push(...(await post("mark", { target: left[0], from, to, reason: reason.value })).marked);
      const stale = cycles.filter((cycle) => cycle.state === "stale").map((cycle) => `${cycle.dagId} ${cycle.businessDate}`);
      if (stale.length) fill(refusal, notice(`Marked, but still stale: ${some(stale)}. Fields that have changed need a repair.`, "warning", "alert"));
      else box.close();
    } catch (error) {
      const marked = targets.slice(0, -left.length);
      fill(refusal, notice(`${error.message}${marked.length ? `\nAlready marked: ${some(marked)}.` : ""}`, "error"));
      confirm.disabled = false;
    }
    done();
  }
  const box = dialog(
    "Mark as done?",
    h(
      "form.narrow",
      { onsubmit },
      h("p", h("strong", some(targets)), ", ", dateSpan(from, to)),
      h("p.muted.lead", "Nothing runs. These cycles count as done from now on, so what waits for them goes ahead with whatever data is there."),
      labelled("Reason, for the audit log", reason),
      refusal,
      h("div.toolbar.end", confirm),
    ),
  );
}
