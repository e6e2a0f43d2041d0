// The words, signs and times that describe one deadline, in the list and in its detail.
import { dagName } from "./cycles.js";
import { businessTime, duration, h } from "./dom.js";
import { logLink, runLink } from "./host.js";
import { repairLink } from "./repair.js";

/** How a deadline stands, the gravest first, with its label. These refine the three states of the API. */
export const STANDINGS = { missed: "missed", atRisk: "at risk", finishedLate: "finished late", noEstimate: "no estimate", onTime: "on time", met: "met" };

const CAUSES = {
  failed: "failed",
  missing: "has no run",
  paused: "is paused",
  broken: "has a broken file",
  stale: "is stale",
  gaveUp: "gave up waiting",
  slow: "is slow",
  late: "ended late",
  tight: "is too slow even on a usual day",
};

export function standingOf({ state, done, estimate, estimateIfMended }) {
  if (done) return state === "missed" ? "finishedLate" : "met";
  return state === "onTime" && !estimate && !estimateIfMended ? "noEstimate" : state;
}

export const secondsBetween = (first, last) => (new Date(last) - new Date(first)) / 1000;

/** "12 min to spare" or "40 min late" */
export const slackText = (seconds) => `${duration(Math.abs(seconds))} ${seconds < 0 ? "late" : "to spare"}`;

/**
 * Tells times in the zone of a deadline, since that is the zone in which people know it.
 * `time` adds the date if it is not that of `today`. `zone` is empty if the browser has the same offset.
 */
export function clockOf(deadline, today = deadline) {
  const offset = Date.parse(`${deadline.slice(0, 19)}Z`) - Math.floor(Date.parse(deadline) / 1000) * 1000;
  const shifted = (moment) => new Date(new Date(moment).getTime() + offset);
  const day = (moment) => shifted(moment).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
  const hour = (moment) => shifted(moment).toISOString().slice(11, 16);
  const time = (moment) => (day(moment) === day(today) ? hour(moment) : `${day(moment)} ${hour(moment)}`);
  const isLocal = offset === -60000 * new Date(deadline).getTimezoneOffset();
  const date = (moment) => shifted(moment).toISOString().slice(0, 10);
  return { offset, date, day, hour, time, zone: isLocal ? "" : `UTC${offset ? deadline.slice(-6).replace(/(?<=[+-])0|:00/g, "") : ""}` };
}

/** "orders failed" */
export const causeText = ({ dagId, kind }) => [h("strong", dagName(dagId)), ` ${CAUSES[kind] ?? kind}`];

/** The way to a cause's log, or else to its run or its DAG. `key` tells the link from others on the page. */
export function causeLink({ dagId, fireTime, runId, task, businessTime: time }, key, attributes) {
  if (!dagId || !fireTime) return null; // it is hidden, or Airflow has no such DAG
  const label = runId ? (task ? "Log" : "Run") : "DAG";
  const named = { ...attributes, "data-key": `open ${key}`, "aria-label": `${label} of ${dagId}${runId ? ` ${businessTime(time)}` : ""}` };
  return label === "Log" ? logLink(dagId, runId, task, label, named) : runLink(dagId, runId, label, named);
}

/** Repair, for a cause that a repair mends. */
export function causeRepairLink({ dagId, repair }, key, attributes) {
  const what = repair && { targets: repair.targets, from: repair.from, to: repair.to };
  return what && repairLink(what, "Repair", { ...attributes, "data-key": `repair ${key}`, "aria-label": `Repair ${dagName(dagId)}` });
}
