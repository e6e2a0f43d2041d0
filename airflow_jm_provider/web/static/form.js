// The backfill form. The server makes the plan; this file collects the request and shows the answer.
import { heading } from "./actions.js";
import { cameFrom, route, settings } from "./address.js";
import { getPipeline, post, region } from "./api.js";
import { brokenFile } from "./broken.js";
import { controls } from "./controls.js";
import { checkbox, count, empty, fill, h, labelled, toggleIn } from "./dom.js";
import { groupsByPipeline, STEPS_PER_GROUP } from "./groups.js";
import { scope, session } from "./host.js";
import { planPreview } from "./planning.js";

const REASONS = {
  wholeTable: "locked: the key or a source table changed",
  changed: "locked: its definition changed",
  sameNode: "companion: in the same node",
  sharedFilter: "companion: shares a changed business filter",
  sharedMetric: "companion: shares a changed atomic metric",
};
const DATES = [["all", "All"], ["missing", "Missing"], ["failed", "Failed"], ["incomplete", "Missing or failed"], ["stale", "Stale"], ["wrong", "Missing, failed or stale"]];
const UPSTREAM = [["none", "Leave as it is"], ["needed", "Mend what is needed"], ["all", "Run it all again"]];
const MORE = { order: "ascending", maxActiveRuns: "", batch: "", parameters: "", continueOnFailure: false, allowLoss: false };
const DEFAULTS = { name: "", from: "", to: "", listed: false, datesIn: "", groups: 1, dates: "all", upstream: "none", mode: "whole", parts: [], downstream: [], ...MORE };

export function formView(dagId) {
  const body = h("div");
  const [values, remember] = settings(DEFAULTS);
  region(body, () => getPipeline(dagId), (pipeline) => {
    if (pipeline.broken) return [brokenFile(pipeline.broken, true), empty("This pipeline's file is broken", "Mend the file, then start the backfill.")];
    if (!session.mayRun) return empty("You may not start backfills", "Ask for a role that may run DAGs.");
    if (!pipeline.schedule) return empty("This DAG has no time schedule", "It has no business dates. Trigger it from Airflow instead.");
    remember({ from: values.from || pipeline.yesterday, to: values.to || pipeline.yesterday });
    return form(pipeline, values, remember);
  });
  return [heading(dagId, "New backfill"), body];
}

function requestOf({ dagId, table }, { listed, from, to, datesIn, mode, parts, parameters, downstream, ...rest }) {
  return {
    ...rest,
    ...(listed ? { datesIn } : { from, to }),
    targets: [dagId],
    [table ? "fields" : "activities"]: mode === "chosen" ? parts : [],
    stale: mode === "stale",
    parameters: parameters.split("\n").map((line) => line.trim()).filter(Boolean),
  };
}

function form(pipeline, values, remember) {
  const { dagId, table } = pipeline;
  const [datesBox, partsBox, downstreamBox] = [h("div"), h("div.choices"), h("div.choices")];
  let shown = { fields: [], offered: [], steps: null };

  async function load() {
    if (values.listed ? !values.datesIn.trim() : !(values.from && values.to)) throw new Error("Give the business dates.");
    const [request, unchosen] = [requestOf(pipeline, values), values.mode === "chosen" && !values.parts.length];
    const { downstream: offered } = await post("downstream", request).catch(() => ({ downstream: shown.offered }));
    const downstream = values.downstream.filter((id) => id === "all" || offered.some((row) => row.dagId === id));
    const answer = await post("plan", { ...request, downstream }, { perLane: STEPS_PER_GROUP }).then((plan) => ({ plan, body: plan.request }), (error) => ({ error: error.message }));
    return { ...answer, offered, unchosen };
  }

  function showAnswer({ plan, offered = shown.offered, unchosen }) {
    // While no field is chosen, the server plans the whole table. Only the locked fields of that plan apply.
    shown = { offered, fields: (plan?.fields ?? []).filter((field) => field.locked || !unchosen), steps: plan && groupsByPipeline(plan) };
    const locked = shown.fields.filter((field) => field.table === dagId && field.locked);
    if (unchosen && locked.length) change({ parts: locked.map(({ field }) => field) });
    showParts();
    showDownstream();
    if (unchosen) return empty(`Choose ${table ? "fields" : "activities"}`, "The plan appears here.");
    return plan && !plan.stepCount && empty("There is nothing to run", "No date here matches. Widen the range, or choose all dates.");
  }

  const { preview, refusal, start, changed, submit } = planPreview("backfills", "Start backfill", load, showAnswer);
  const change = (changes) => changed(remember(changes));
  const { input, choice, tick, range, groups, allowLoss } = controls(values, change);
  const radios = (key, options, show) =>
    h("div.toolbar", options.filter(Boolean).map(([value, label]) => checkbox(`${key} ${value}`, label, values[key] === value, () => show(change({ [key]: value })), { type: "radio", name: key })));

  function showDates() {
    const listed = labelled("Dates and ranges", input("datesIn", { required: true, placeholder: "2026-03-01, 2026-03-05..2026-03-07" }));
    const hours = ["hourly", "minutely"].includes(pipeline.frequency);
    fill(datesBox, radios("listed", [[false, "A range"], [true, "A list"]], showDates), h("div.row", values.listed ? h("div.wide", listed) : range(hours), groups()));
  }

  function showParts() {
    const { mode, parts } = values;
    const modes = [["whole", table ? "Whole table" : "Whole runs"], ["chosen", table ? "Chosen fields" : "Chosen activities"], table && ["stale", "Stale fields"]];
    const part = ({ name }) => {
      const taken = shown.fields.find((field) => field.table === dagId && field.field === name);
      const added = taken && (taken.locked || !parts.includes(name));
      const note = taken && (REASONS[taken.reason] ?? (mode === "stale" && "stale"));
      const checked = Boolean(taken) || (mode === "chosen" && parts.includes(name));
      return checkbox(`part ${name}`, name, checked, (on) => change({ parts: toggleIn(values.parts, name, on) }), { disabled: added || mode === "stale", note });
    };
    fill(partsBox, radios("mode", modes, showParts), mode !== "whole" && (table?.fields ?? pipeline.activities).map(part));
  }

  /** A box is ticked if the plan has that pipeline. Until there is a plan, it shows what was asked for. */
  function showDownstream() {
    const { offered, steps, fields } = shown;
    const all = values.downstream.includes("all");
    const planned = (id) => steps?.get(id)?.reduce((sum, group) => sum + group.stepCount, 0) ?? 0;
    const asked = (id) => all || values.downstream.includes(id);
    // A target that waits for its own past is always in the plan. Its box is ticked only if its later dates are too.
    const taken = ({ dagId: id, steps: most }) => (steps ? planned(id) >= (id === dagId && !asked(id) ? most : 1) : asked(id));
    const row = (each) => {
      const { dagId: id, paused } = each;
      const [onTheWay, leftOut] = [taken(each) && !asked(id), asked(id) && !taken(each)];
      const own = id === dagId ? [] : fields.filter((field) => field.table === id).map((field) => field.field);
      const note = [leftOut ? "left out" : count(taken(each) && steps ? planned(id) : each.steps, "step"), onTheWay && "needed by another ticked pipeline", paused && "paused", ...own];
      const toggle = (on) => {
        const named = values.downstream.includes("all") ? offered.filter(taken).map((other) => other.dagId) : values.downstream;
        change({ downstream: toggleIn(named, id, on) });
      };
      return checkbox(`down ${id}`, id, taken(each), toggle, { disabled: onTheWay, note: note.filter(Boolean).join(", ") });
    };
    const setAll = (on) => {
      change({ downstream: on ? ["all"] : [] });
      showDownstream((shown.steps = null));
    };
    const everyOne = (all || offered.length > 1) && checkbox("all", "All of them", all, setAll);
    fill(downstreamBox, everyOne, offered.length ? offered.map(row) : h("p.muted", "Nothing waits for this selection."));
  }

  showDates();
  showParts();
  const example = Object.entries(pipeline.parameters ?? {}).map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`);
  const element = h(
    "form.card",
    { onsubmit: submit },
    labelled("Name", input("name", { maxlength: 200, placeholder: `${pipeline.name}_<run date>_<number>` })),
    datesBox,
    h("div.row.halves", labelled("Which dates", choice("dates", DATES)), labelled("Upstream", choice("upstream", UPSTREAM))),
    h("fieldset", h("legend", "What to run"), partsBox),
    h("fieldset", h("legend", "Downstream"), downstreamBox),
    h(
      "details",
      // An option that the address has set must be in sight.
      { open: Object.keys(MORE).some((key) => values[key] !== MORE[key]) },
      h("summary", "More options"),
      h(
        "div.row.halves",
        labelled("Order", choice("order", [["ascending", "Oldest first"], ["descending", "Newest first"]])),
        labelled("Most runs at once", input("maxActiveRuns", { type: "number", min: 1, placeholder: "any" })),
      ),
      labelled("Most cycles in a batch", input("batch", { type: "number", min: 1, placeholder: "as each document allows" })),
      labelled("Parameters for this rerun, one name=value on each line", input("parameters", { rows: 2, placeholder: example.join("\n") }, "textarea")),
      tick("continueOnFailure", "Let a group go on after a date fails"),
      allowLoss(),
    ),
    h("div.foot", refusal, h("div.toolbar.end", h("a.button", { href: cameFrom() ?? route(scope ? "" : "pipelines") }, "Cancel"), start)),
  );
  return h("div.form", element, preview);
}
