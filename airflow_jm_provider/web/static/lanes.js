// A plan's groups as lanes, for its preview and for its progress.
import { businessTime, count, h, icon } from "./dom.js";
import { runLink } from "./host.js";

/** How many steps of a lane the server is asked for. */
export const PER_LANE = 60;

export function lanes(plan) {
  const steps = Map.groupBy(plan.steps, (step) => `${step.dagId} ${step.group}`);
  const batches = new Map(plan.batches.map((each) => [each.id, each]));
  return [...Map.groupBy(plan.lanes, (lane) => lane.dagId)].map(([dagId, own]) => {
    const shown = own.flatMap((lane) => steps.get(`${dagId} ${lane.group}`));
    const hourly = shown.some((step) => !step.businessTime.includes("T00:00"));
    const tasks = [...new Set(shown.flatMap((step) => step.tasks ?? []))];
    const rows = own.map((lane) => {
      const listed = steps.get(`${dagId} ${lane.group}`);
      const unlisted = lane.stepCount - listed.length;
      const together = [...Map.groupBy(listed, (step) => step.batch ?? step.id)].map(([id, members]) => batch(batches.get(id), members.map((step) => chip(step, hourly))));
      const chips = [together, unlisted > 0 && h("small", `and ${unlisted.toLocaleString("en")} more of ${lane.from} to ${lane.to}`)];
      return h("div.lane", h("span.muted", `Group ${lane.group}`), h("div.chips", chips));
    });
    const total = count(own.reduce((sum, lane) => sum + lane.stepCount, 0), "step");
    return h("section.lanes", { "aria-label": dagId }, h("h3", dagId, h("span.muted", ` ${total}${tasks.length ? `: ${tasks.join(", ")}` : ""}`)), rows);
  });
}

function batch(planned, chips) {
  if (!planned) return chips;
  const title = `One batch of ${count(planned.stepCount, "step")}, ${planned.from} to ${planned.to}`;
  return h("span.chips.batch", { role: "group", "aria-label": title, title }, chips);
}

function chip(step, hourly) {
  const label = hourly ? step.businessTime.slice(5, 16).replace("T", " ") : step.businessDate.slice(5);
  const title = [`${businessTime(step.businessTime)}: ${step.state ?? "planned"}`, step.reason].filter(Boolean).join("\n");
  const attributes = { class: "chip", "data-state": step.state ?? "planned", "data-key": step.id, title };
  return step.runId ? runLink(step.dagId, step.runId, [icon(), label], { ...attributes, "aria-label": title }) : h("span", attributes, icon(), label);
}

export function progressBar(counts) {
  const total = Object.values(counts).reduce((sum, n) => sum + n, 0);
  if (!total) return null;
  const parts = ["success", "running", "failed", "blocked"].map((state) => h("span", { "data-state": state, style: { width: `${(100 * counts[state]) / total}%` } }));
  const bar = h("span.bar", { role: "progressbar", "aria-label": "Steps done", "aria-valuemax": total, "aria-valuenow": counts.success }, parts);
  return h("span.progress", bar, h("span.muted", `${counts.success} of ${total}`));
}
