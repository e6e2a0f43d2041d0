// A cycle's state, its cause and its links, wherever it is shown.
import { businessTime, h } from "./dom.js";
import { logLink, runLink } from "./host.js";

export const WRONG = ["failed", "missing", "blocked", "stale"];
export const STATES = [...WRONG, "waiting", "running", "ok"];

export const dagName = (dagId) => dagId ?? "a hidden DAG";

/** The label of a root cause's state. An `ok` root was run again or mended after its downstream read it or gave up on it. */
export const rootState = (state) => (state === "ok" ? "rerun since" : state);

/** The links Run and Log. `key` tells them from others on the page, so that they keep the focus through a refresh. */
export function cycleLinks({ dagId, runId, task }, key) {
  if (!dagId || !runId) return null;
  const name = (what) => ({ "data-key": `${what} ${key} ${dagId} ${runId}` });
  return h("span.toolbar.tight", runLink(dagId, runId, "Run", name("run")), task && logLink(dagId, runId, task, "Log", name("log")));
}

/** "orders 2026-03-01, failed", with a link to the log or else the run. */
export function cycleName({ dagId, activity, runId, task, remote, businessTime: time }, status, key) {
  const name = [dagName(dagId), activity].filter(Boolean).join(" / ");
  const attributes = { "data-key": `${key} ${name} ${time}` };
  const link = () => (runId && task ? logLink(dagId, runId, task, name, attributes) : runLink(dagId, runId, name, attributes));
  return h("span", dagId && !remote ? link() : name, h("span.muted", ` ${businessTime(time)}, ${status}`));
}
