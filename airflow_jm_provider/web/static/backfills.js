// Backfills: the list, and one in detail.
import { get, post, region } from "./api.js";
import { badge, businessTime, button, dialog, empty, facts, fill, h, legend, localTime, notes, notice, pager, prose, table } from "./dom.js";
import { logLink, route, runLink, scope, session } from "./host.js";
import { lanes, PER_LANE, progressBar } from "./lanes.js";

const PAGE = 50;
const dates = ({ from, to }) => (from === to ? from : `${from} to ${to}`);

export function backfillList(dag = scope) {
  const body = h("div");
  let offset = 0;
  const cells = (backfill) => [
    h("a.name", { href: route("backfills", backfill.id), "data-key": backfill.id }, backfill.name),
    badge(backfill.state),
    progressBar(backfill.counts),
    [backfill.request.targets.join(", "), backfill.dags.length > backfill.request.targets.length && h("small", `and ${backfill.dags.length - backfill.request.targets.length} downstream`)],
    dates(backfill.request),
    backfill.request.groups,
    [localTime(backfill.events[0].time), h("small", backfill.events[0].user)],
  ];
  const render = ({ total, backfills }) =>
    total
      ? [table(["Name", "State", "Steps", "Targets", "Business dates", "Groups", "Started"], backfills.map(cells)), pager(total, offset, PAGE, (to) => refresh((offset = to)))]
      : empty("No backfills yet", "Choose Backfill on a pipeline, or run `airflow-jm backfill run`.");
  const refresh = region(body, () => get("backfills", { dag, offset, limit: PAGE }), render, (data) => (data.backfills.some((each) => each.active) ? 2000 : 10000));
  return [dag && dag !== scope && h("header.toolbar", h("h1", dag, h("span.muted", " / Backfill instances"))), body];
}

export function backfillDetail(id) {
  const [body, refusal] = [h("div"), h("div")];
  const act = (action, params) => async (event) => {
    event.target.disabled = true;
    fill(refusal);
    await post(["backfills", id, action], null, params).catch((error) => fill(refusal, notice(error.message, "error")));
    event.target.disabled = false;
    document.querySelector("dialog")?.close();
    refresh();
  };
  const askToStop = () =>
    dialog(
      "Stop this backfill?",
      h("p", "No further step starts, and untouched dates keep their state. You can resume it later."),
      h("div.toolbar.end", button("Stop and fail running steps", act("stop", { kill: true }), { class: "danger" }), button("Stop after running steps", act("stop"), { class: "primary" })),
    );

  function render(backfill) {
    const { controller, state, active } = backfill;
    const tool = active ? button("Stop", askToStop, { "data-key": "tool" }) : state !== "success" && button("Resume", act("resume"), { class: "primary", "data-key": "tool" });
    return [
      h("header.toolbar", h("h1", backfill.name), h("span", { role: "status" }, badge(state)), progressBar(backfill.counts), h("span.grow"), session.mayRun && tool),
      h(
        "div.card.summary",
        facts([
          ["Business dates", dates(backfill.request)],
          ["Groups", backfill.request.groups],
          ...backfill.events.map(({ action, user, time }) => [action[0].toUpperCase() + action.slice(1), `${localTime(time)} by ${user}`]),
          ["Ended", backfill.endedAt && localTime(backfill.endedAt)],
          ["Controller", logLink(controller.dagId, controller.runId, controller.taskId, "Log")],
        ]),
      ),
      state === "interrupted" && notice("Its controller task ended before the backfill did. Resume it to go on.", "error"),
      state !== "success" && notes(backfill.notes),
      h("div.card", lanes(backfill), legend(Object.entries(backfill.counts).map(([key, n]) => [key, `${n} ${key}`]))),
      attention(backfill.steps),
    ];
  }

  const refresh = region(body, () => get(["backfills", id], { perLane: PER_LANE }), render, (backfill) => (backfill.active ? 1500 : 10000));
  return [refusal, body];
}

/** Every step that runs or failed, and the next of each lane that has none of those. */
function attention(steps) {
  const unfinished = Map.groupBy(steps.filter((step) => step.state !== "success"), (step) => `${step.dagId} ${step.group}`);
  const rows = [...unfinished.values()].flatMap((lane) => lane.filter((step, n) => !n || ["running", "failed"].includes(step.state)));
  const cells = (step) => [
    step.dagId,
    step.group,
    businessTime(step.businessTime),
    badge(step.state),
    step.reason && prose(step.reason),
    h("span.toolbar.tight", step.runId && runLink(step.dagId, step.runId, "Run", { "data-key": `run ${step.id}` }), step.task && logLink(step.dagId, step.runId, step.task, "Log", { "data-key": `log ${step.id}` })),
  ];
  return rows.length > 0 && [h("h2", "Where each group stands"), table(["Pipeline", "Group", "Business time", "State", "Why", "Open"], rows.map(cells))];
}
