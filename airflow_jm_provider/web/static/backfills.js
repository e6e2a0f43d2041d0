// Backfills: the list, and one in detail.
import { route, settings } from "./address.js";
import { get, post, region } from "./api.js";
import { badge, businessTime, button, capitalise, count, dateSpan, dialog, duration, empty, facts, fill, h, legend, localTime, notes, notice, pager, prose, shortList, table } from "./dom.js";
import { groupRows, groupsByPipeline, progressBar, STEPS_PER_GROUP } from "./groups.js";
import { logLink, onController, runLink, scope, session } from "./host.js";

const PAGE_SIZE = 50;
const dates = ({ from, to, datesIn }) => (datesIn?.length ? shortList(datesIn.map((span) => dateSpan(span.split("..")[0], span.split("..").at(-1)))) : from && dateSpan(from, to));
const targets = (request) => shortList(request.targets.map((name) => (name === "*" ? "every pipeline" : name)));

/**
 * The time spent and left changes at every poll. `extract` moves it from a backfill into the element `of(id)`, so that
 * the rest of the view is drawn again only when something has happened, and clicks and selected text survive.
 */
function timers() {
  const elements = new Map();
  const of = (id) => elements.get(id) ?? elements.set(id, h("span.timer")).get(id);
  function extract({ secondsSpent, estimate, ...backfill }) {
    const left = estimate && (estimate.seconds === null ? "no estimate of the rest" : `${estimate.rough ? "roughly" : "about"} ${duration(estimate.seconds)} left`);
    of(backfill.id).title = estimate ? capitalise(estimate.basis.replaceAll("`", "")) : "";
    fill(of(backfill.id), secondsSpent !== null && (estimate ? [h("span", `${duration(secondsSpent)} spent,`), " ", h("strong", left)] : `took ${duration(secondsSpent)}`));
    return backfill;
  }
  return { of, extract };
}

export function backfillList(dag = onController ? null : scope) {
  const body = h("div");
  const [values, remember] = settings({ offset: 0 });
  const timer = timers();
  const cells = (backfill) => [
    h("a.name", { href: route("backfills", backfill.id), "data-key": backfill.id }, backfill.name),
    badge(backfill.state),
    [progressBar(backfill.counts), h("small", timer.of(backfill.id)), backfill.reason && h("small.reason", prose(capitalise(backfill.reason)))],
    [targets(backfill.request), backfill.dags.some((id) => !backfill.request.targets.includes(id)) && h("small", `${count(backfill.dags.length, "pipeline")} in all`)],
    dates(backfill.request),
    backfill.request.groups,
    [h("span.unbroken", localTime(backfill.events[0].time)), h("small", backfill.events[0].user)],
  ];
  const render = ({ total, backfills }) =>
    total
      ? [table(["Name", "State", "Steps", "Targets", "Business dates", "Groups", "Started"], backfills.map(cells)), pager(total, values.offset, PAGE_SIZE, (offset) => refresh(remember({ offset })))]
      : empty("No backfills yet", "Choose Backfill on a pipeline, or run `airflow-jm backfill run`.");
  const load = () => get("backfills", { dag, ...values, limit: PAGE_SIZE }).then(({ total, backfills }) => ({ total, backfills: backfills.map(timer.extract) }));
  const refresh = region(body, load, render, (data) => (data.backfills.some((each) => each.active) ? 2000 : 10000));
  return [dag && dag !== scope && h("header.toolbar", h("h1", dag, h("span.muted", " / Backfill instances"))), body];
}

export function backfillDetail(id) {
  const [body, refusal, timer] = [h("div"), h("div"), timers()];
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
    const tool = active ? button("Stop", askToStop, { "data-key": "tool" }) : !["success", "refused"].includes(state) && button("Resume", act("resume"), { class: "primary", "data-key": "tool" });
    return [
      h("header.toolbar", h("h1", backfill.name), h("span", { role: "status" }, badge(state)), progressBar(backfill.counts), timer.of(id), h("span.grow"), session.mayRun && tool),
      h(
        "div.card.summary",
        facts([
          ["Targets", targets(backfill.request)],
          ["Business dates", dates(backfill.request)],
          ["Groups", backfill.request.groups],
          ...backfill.events.map(({ action, user, time }) => [capitalise(action), `${localTime(time)} by ${user}`]),
          ["Ended", backfill.endedAt && localTime(backfill.endedAt)],
          ["Left out", backfill.leftOut > 0 && count(backfill.leftOut, "cycle")],
          ["Controller", controller.dagId && logLink(controller.dagId, controller.runId, controller.taskId, "Log")],
        ]),
      ),
      backfill.reason && notice(capitalise(backfill.reason), active ? "warning" : "error"),
      (state !== "success" || backfill.leftOut > 0) && notes(backfill.notes),
      backfill.stepCount > 0 && h("div.card", groupRows(backfill), legend(Object.entries(backfill.counts).map(([key, n]) => [key, `${n} ${key}`]))),
      currentSteps(backfill),
    ];
  }

  const refresh = region(body, () => get(["backfills", id], { perLane: STEPS_PER_GROUP }).then(timer.extract), render, (backfill) => (backfill.active ? 1500 : 10000));
  return [refusal, body];
}

/** A table of every step that is running or has failed, and of the next step of each other group. A running batch is one row. */
function currentSteps(backfill) {
  const [steps, groups] = [backfill.steps, groupsByPipeline(backfill)];
  const runningIn = (step) => groups.get(step.dagId).find((group) => group.group === step.group).counts.running;
  const isRunning = (step) => step.state === "running";
  const unfinished = Map.groupBy(steps.filter((step) => step.state !== "success"), (step) => `${step.dagId} ${step.group}`);
  const rows = [...unfinished.values()].flatMap((group) => group.filter((step, n) => !n || step.state === "failed" || step === group.find(isRunning)));
  const cells = (step) => [
    step.dagId,
    step.group,
    [h("span.unbroken", businessTime(step.businessTime)), isRunning(step) && runningIn(step) > 1 && h("span.muted", ` and ${runningIn(step) - 1} more, in one batch`)],
    badge(step.state),
    step.reason && prose(step.reason),
    h("span.toolbar.tight", step.runId && runLink(step.dagId, step.runId, "Run", { "data-key": `run ${step.id}` }), step.task && logLink(step.dagId, step.runId, step.task, "Log", { "data-key": `log ${step.id}` })),
  ];
  return rows.length > 0 && h("section", h("h2", "Where each group stands"), table(["Pipeline", "Group", "Business date", "State", "Why", "Open"], rows.map(cells)));
}
