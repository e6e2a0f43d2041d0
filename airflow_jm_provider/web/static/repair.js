// Mending: the preview of a repair, and marking cycles as done.
import { cameFrom, route, settings } from "./address.js";
import { post } from "./api.js";
import { controls } from "./controls.js";
import { button, dateSpan, dialog, empty, fill, h, labelled, notice, shortList } from "./dom.js";
import { STEPS_PER_GROUP } from "./groups.js";
import { session } from "./host.js";
import { planPreview } from "./planning.js";

/** A link to the preview of a repair. `what` is {targets, from, to}, and no targets means every pipeline. */
export const repairLink = (what, label, attributes) => session.mayRun && h("a.button", { href: route("repair", what), ...attributes }, label);

/** The form and the preview of a repair. */
export function repairView() {
  if (!session.mayRun) return empty("You may not start a repair", "Ask for a role that may run DAGs.");
  const [values, remember] = settings({ targets: [], from: "", to: "", groups: 1, allowLoss: false });
  async function load() {
    const body = { ...values, from: values.from || null, to: values.to || null };
    return { plan: await post("repair", body, { dryRun: true, perLane: STEPS_PER_GROUP }), body };
  }
  const nothingToRepair = ({ plan }) => plan && !plan.stepCount && empty("There is nothing to repair", "No cycle here needs to run again.");
  const { preview, refusal, start, changed, submit } = planPreview("repair", "Start repair", load, nothingToRepair);
  const { range, groups, allowLoss } = controls(values, (changes) => changed(remember(changes)));
  const form = h(
    "form.card",
    { onsubmit: submit },
    h("p.muted.lead", "A repair makes these dates right with the least work. It starts with the upstream cycles that are missing, failed or stale, and runs only the tasks that need it."),
    h("div.row", range(`${values.from}${values.to}`.includes("T")), groups()),
    allowLoss(),
    refusal,
    h("div.toolbar.end", h("a.button", { href: cameFrom() ?? route("") }, "Cancel"), start),
  );
  return [h("header.toolbar", h("h1", "Repair ", h("span.muted", shortList(values.targets) || "every pipeline"))), h("div.form", form, preview)];
}

/** A button that asks for a reason, marks the cycles as done, and then calls `done`. */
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
      if (stale.length) fill(refusal, notice(`Marked, but still stale: ${shortList(stale)}. Fields that have changed need a repair.`, "warning", "alert"));
      else box.close();
    } catch (error) {
      const marked = targets.slice(0, -left.length);
      fill(refusal, notice(`${error.message}${marked.length ? `\nAlready marked: ${shortList(marked)}.` : ""}`, "error"));
      confirm.disabled = false;
    }
    done();
  }
  const box = dialog(
    "Mark as done?",
    h(
      "form.narrow",
      { onsubmit },
      h("p", h("strong", shortList(targets)), ", ", dateSpan(from, to)),
      h("p.muted.lead", "Nothing runs. These cycles count as done from now on, so what waits for them goes ahead with whatever data is there."),
      labelled("Reason, for the audit log", reason),
      refusal,
      h("div.toolbar.end", confirm),
    ),
  );
}
