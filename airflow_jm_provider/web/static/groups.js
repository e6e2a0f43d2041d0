// A plan's groups, each as a row of steps. The preview and the progress both show them.
import { businessTime, count, h, icon } from "./dom.js";
import { runLink } from "./host.js";

/** How many steps of each group the server is asked for. */
export const STEPS_PER_GROUP = 60;

/** A plan's groups by DAG id. The API lists them under the key `lanes`. */
export const groupsByPipeline = (plan) => Map.groupBy(plan.lanes, (group) => group.dagId);

/** A section for each pipeline, with a row for each of its groups. */
export function groupRows(plan) {
  const steps = Map.groupBy(plan.steps, (step) => `${step.dagId} ${step.group}`);
  const batches = new Map(plan.batches.map((each) => [each.id, each]));
  return [...groupsByPipeline(plan)].map(([dagId, own]) => {
    const shown = own.flatMap((group) => steps.get(`${dagId} ${group.group}`));
    const hourly = shown.some((step) => !step.businessTime.includes("T00:00"));
    const tasks = [...new Set(shown.flatMap((step) => step.tasks ?? []))];
    const rows = own.map((group) => {
      const listed = steps.get(`${dagId} ${group.group}`);
      const unlisted = group.stepCount - listed.length;
      const together = [...Map.groupBy(listed, (step) => step.batch ?? step.id)].map(([id, members]) => batchBox(batches.get(id), members.map((step) => stepChip(step, hourly))));
      const chips = [together, unlisted > 0 && h("small", `and ${unlisted.toLocaleString("en")} more of ${group.from} to ${group.to}`)];
      return h("div.group", h("span.muted", `Group ${group.group}`), h("div.chips", chips));
    });
    const total = count(own.reduce((sum, group) => sum + group.stepCount, 0), "step");
    return h("section.groups", { "aria-label": dagId }, h("h3", dagId, h("span.muted", ` ${total}${tasks.length ? `: ${tasks.join(", ")}` : ""}`)), rows);
  });
}

/** The steps of a batch share a box. A step that runs alone has none. */
function batchBox(planned, chips) {
  if (!planned) return chips;
  const title = `One batch of ${count(planned.stepCount, "step")}, ${planned.from} to ${planned.to}`;
  return h("span.chips.batch", { role: "group", "aria-label": title, title }, chips);
}

function stepChip(step, hourly) {
  const label = hourly ? step.businessTime.slice(5, 16).replace("T", " ") : step.businessDate.slice(5);
  const title = [`${businessTime(step.businessTime)}: ${step.state ?? "planned"}`, step.reason].filter(Boolean).join("\n");
  const attributes = { class: "chip", "data-state": step.state ?? "planned", "data-key": step.id, title };
  return step.runId ? runLink(step.dagId, step.runId, [icon(), label], { ...attributes, "aria-label": title }) : h("span", attributes, icon(), label);
}

/** `counts` gives the number of steps in each state. */
export function progressBar(counts) {
  const total = Object.values(counts).reduce((sum, n) => sum + n, 0);
  if (!total) return null;
  const parts = ["success", "running", "failed", "blocked"].map((state) => h("span", { "data-state": state, style: { width: `${(100 * counts[state]) / total}%` } }));
  const bar = h("span.bar", { role: "progressbar", "aria-label": "Steps done", "aria-valuemax": total, "aria-valuenow": counts.success }, parts);
  return h("span.progress", bar, h("span.muted", `${counts.success} of ${total}`));
}
