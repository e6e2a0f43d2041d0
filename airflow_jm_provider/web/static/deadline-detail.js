// One deadline in detail: when it will be met, what is at fault, and its critical path.
import { route } from "./address.js";
import { get, region } from "./api.js";
import { causeLink, causeRepairLink, clockOf, secondsBetween, slackText, standingOf, STANDINGS } from "./deadline.js";
import { badge, businessTime, capitalise, duration, empty, h, prose, shortList } from "./dom.js";
import { runLink } from "./host.js";
import { timeline } from "./timeline.js";

/** Loads the deadline of this cycle with its path, again every `pollMs`. `date` is the day that the view shows. */
export function deadlineDetail({ dagId, fireTime }, date, pollMs) {
  const body = h("div");
  function render({ now, deadlines, causes }) {
    const row = deadlines.find((each) => each.fireTime === fireTime);
    if (!row) return empty("This deadline is no longer listed", "Choose another one.");
    const clock = clockOf(row.deadline);
    const own = row.causeIds.map((id) => causes.find((cause) => cause.id === id)).filter(Boolean);
    return [header(row), figures(row, now, clock), own.length ? own.map((cause) => causeCard(cause, row)) : row.reason && h("p.muted", sentence(row.reason)), row.path.length > 0 && timeline(row, now, clock)];
  }
  region(body, () => get("deadlines", { dag: dagId, date, paths: true }), render, () => pollMs);
  return body;
}

const sentence = (text) => prose(capitalise(text).replace(/\.?$/, "."));
const ownedBy = (owners) => owners.length > 0 && `owned by ${shortList(owners)}`;

function header(row) {
  const { dagId, runId, owners } = row;
  const standing = standingOf(row);
  return h(
    "header",
    h("div.line", h("h2", dagId), badge(STANDINGS[standing], standing), h("span.grow"), runId && runLink(dagId, runId, "Run", { "data-key": "run" }), h("a", { href: route("graph", dagId), "data-key": "graph" }, "Graph")),
    h("small", [`Business date ${businessTime(row.businessTime)}`, ownedBy(owners)].filter(Boolean).join(", ")),
  );
}

function figures(row, now, clock) {
  const { deadline, done, estimate, estimateIfMended, mendBy, usualEnd } = row;
  const figure = (name, value, note) => h("div", h("dt", name), h("dd", h("strong", value), h("small", note)));
  const end = (name, moment) => figure(name, clock.time(moment), h(secondsBetween(moment, deadline) < 0 ? "span.slack" : "span", slackText(secondsBetween(moment, deadline))));
  const left = secondsBetween(now, deadline);
  return h(
    "dl.figures",
    { "data-state": standingOf(row) },
    figure(`Deadline ${clock.zone}`, clock.hour(deadline), left < 0 ? `${duration(-left)} ago` : `in ${duration(left)}`),
    estimate ? end(done ? "Done" : "Expected", estimate) : estimateIfMended ? end("If mended now", estimateIfMended) : figure("Expected", "Unknown", "no estimate"),
    mendBy && figure("Mend it by", clock.time(mendBy), `within ${duration(secondsBetween(now, mendBy))}`),
    usualEnd && figure("On a usual day", clock.time(usualEnd), slackText(secondsBetween(usualEnd, deadline))),
  );
}

function causeCard(cause, row) {
  const { id, owners } = cause;
  const reason = row.causeIds.length === 1 ? row.reason : cause.reason; // the row's says more, but only of its main cause
  return h(
    "article.cause",
    { "data-state": standingOf(row), "aria-label": "Cause" },
    h("div.grow", h("p", sentence(reason)), owners.length > 0 && h("small", capitalise(ownedBy(owners)))),
    h("div.line.buttons", causeLink(cause, id, { class: "button" }), !row.done && causeRepairLink(cause, id, { class: "button primary" })),
  );
}
