// The backfill form. The server plans; this only asks and shows.
import { heading } from "./actions.js";
import { get, post, region } from "./api.js";
import { button, checkbox, count, debounced, empty, fill, h, labelled, notes, notice, select } from "./dom.js";
import { route, session } from "./host.js";
import { lanes, PER_LANE } from "./lanes.js";

const REASONS = {
  wholeTable: "locked: the key or a source table changed",
  changed: "locked: its definition changed",
  sameNode: "companion: in the same node",
  sharedFilter: "companion: shares a changed business filter",
  sharedMetric: "companion: shares a changed atomic metric",
};

export function formView(dagId, query) {
  const body = h("div");
  region(body, () => get(["pipelines", dagId]), (pipeline) => {
    if (!session.mayRun) return empty("You may not start backfills", "Ask for a role that may run DAGs.");
    return pipeline.schedule ? form(pipeline, query) : empty("This DAG has no time schedule", "It has no business dates. Trigger it from Airflow instead.");
  });
  return [heading(dagId, "New backfill"), body];
}

function form(pipeline, query) {
  const { dagId, table, yesterday } = pipeline;
  const values = { name: "", from: query.get("from") ?? yesterday, to: query.get("to") ?? yesterday, groups: 1, order: "ascending", dates: "all", continueOnFailure: false, maxActiveRuns: "" };
  const [parts, downstream] = [new Set(query.get("fields")?.split(",")), new Set()];
  let mode = query.has("stale") ? "stale" : parts.size ? "chosen" : "whole";
  let shown = { fields: [], offered: [] };
  let planned = null;
  let sending = false;
  let token = newToken();
  const [partsBox, downstreamBox, preview, refusal] = [h("div.choices"), h("div.choices"), h("div"), h("div")];
  const start = h("button.primary", { type: "submit", disabled: true }, "Start backfill");

  async function load() {
    const chosen = { [table ? "fields" : "activities"]: mode === "chosen" ? [...parts] : [] };
    const request = { ...values, ...chosen, targets: [dagId], stale: mode === "stale" };
    const offered = (await post("downstream", request).catch(() => ({ downstream: [] }))).downstream;
    request.downstream = offered.map((row) => row.dagId).filter((id) => downstream.has(id));
    const plan = await post("plan", request, { perLane: PER_LANE }).catch((error) => ({ error: error.message, fields: [] }));
    return { plan, offered, unchosen: mode === "chosen" && !parts.size, token };
  }

  function render({ plan, offered, unchosen, token: asked }) {
    // With nothing chosen yet, the answer is about the whole table and only its locked fields apply.
    shown = { offered, fields: plan.fields.filter((field) => field.locked || !unchosen) };
    const locked = shown.fields.filter((field) => field.table === dagId && field.locked);
    if (unchosen && locked.length) changed(locked.forEach(({ field }) => parts.add(field)));
    planned = !plan.error && !unchosen && plan.stepCount && asked === token ? plan.request : null;
    start.disabled = !planned;
    showChoices();
    if (plan.error) return notice(plan.error, "error");
    if (unchosen) return empty(`Choose ${table ? "fields" : "activities"}`, "The plan appears here.");
    if (!plan.stepCount) return empty("There is nothing to run", "No date in this range matches. Widen the range, or choose all dates.");
    const summary = `${count(plan.stepCount, "step")} in ${count(plan.lanes.length, "lane")}. A lane runs from left to right, and lanes run side by side.`;
    return [h("p.muted", summary), notes(plan.notes), lanes(plan)];
  }

  const later = debounced(() => refresh());
  function changed() {
    [planned, token, start.disabled] = [null, newToken(), true];
    fill(refusal);
    later();
  }
  const set = (key) => (value) => changed((values[key] = value));
  const input = (key, attributes) => h("input", { value: values[key], ...attributes, oninput: (event) => set(key)(event.target.value) });
  const toggle = (members, name) => (on) => changed(members[on ? "add" : "delete"](name));

  function showChoices() {
    const modes = [["whole", table ? "Whole table" : "Whole runs"], ["chosen", table ? "Chosen fields" : "Chosen activities"], table && ["stale", "Stale fields"]];
    const radio = ([key, label]) => checkbox(key, label, mode === key, () => showChoices(changed((mode = key))), { type: "radio", name: "mode" });
    const part = ({ name }) => {
      const taken = shown.fields.find((field) => field.table === dagId && field.field === name);
      const added = taken && (taken.locked || !parts.has(name));
      const note = taken && (REASONS[taken.reason] ?? (mode === "stale" && "stale"));
      return checkbox(`part ${name}`, name, Boolean(taken) || (mode === "chosen" && parts.has(name)), toggle(parts, name), { disabled: added || mode === "stale", note });
    };
    fill(partsBox, h("div.toolbar", modes.filter(Boolean).map(radio)), mode !== "whole" && (table?.fields ?? pipeline.activities).map(part));
    const row = ({ dagId: id, steps, paused }) => {
      const fields = id === dagId ? [] : shown.fields.filter((field) => field.table === id).map((field) => field.field);
      return checkbox(`down ${id}`, id, downstream.has(id), toggle(downstream, id), { note: [count(steps, "step"), paused && "paused", ...fields].filter(Boolean).join(", ") });
    };
    const all = (on) => showChoices(changed(shown.offered.forEach((each) => downstream[on ? "add" : "delete"](each.dagId))));
    const everyOne = shown.offered.length > 1 && checkbox("all", "All of them", shown.offered.every((each) => downstream.has(each.dagId)), all);
    fill(downstreamBox, shown.offered.length ? [everyOne, shown.offered.map(row)] : h("p.muted", "Nothing waits for this selection."));
  }

  async function submit(event) {
    event.preventDefault();
    if (!planned || sending) return;
    sending = start.disabled = true;
    try {
      location.hash = route("backfills", (await post("backfills", planned, {}, { "Idempotency-Key": token })).id);
    } catch (error) {
      fill(refusal, notice(error.message, "error"));
      sending = start.disabled = false;
    }
  }

  const refresh = region(preview, load, render);
  showChoices();
  const choice = (key, options) => select(options, values[key], set(key));
  const controls = h(
    "form.card",
    { onsubmit: submit },
    labelled("Name", input("name", { maxlength: 200, placeholder: `${pipeline.name}_<run date>_<number>` })),
    h(
      "div.row",
      labelled("First business date", input("from", { type: "date", required: true })),
      labelled("Last business date", input("to", { type: "date", required: true })),
      labelled("Groups", choice("groups", Array.from({ length: 12 }, (_, n) => [n + 1, n + 1]))),
    ),
    h("fieldset", h("legend", "What to run"), partsBox),
    h("fieldset", h("legend", "Downstream"), downstreamBox),
    h(
      "details",
      h("summary", "More options"),
      h(
        "div.row",
        labelled("Which dates", choice("dates", [["all", "All"], ["missing", "Missing"], ["failed", "Failed"], ["incomplete", "Missing or failed"]])),
        labelled("Order", choice("order", [["ascending", "Oldest first"], ["descending", "Newest first"]])),
        labelled("Most in flight", input("maxActiveRuns", { type: "number", min: 1, placeholder: "any" })),
      ),
      checkbox("continue", "Let a group go on after a date fails", false, set("continueOnFailure")),
    ),
    refusal,
    h("div.toolbar.end", button("Cancel", () => (location.hash = route(""))), start),
  );
  return h("div.form", controls, h("section.card", { "aria-label": "Preview", "aria-live": "polite" }, h("h2", "Preview"), preview));
}

/** Names one exact request, so that sending it twice starts one backfill. */
const newToken = () => [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(16).padStart(8, "0")).join("");
