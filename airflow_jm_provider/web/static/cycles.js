// A cycle's state, its cause and its links, wherever it is shown.
import { businessTime, h } from "./dom.js";
import { logLink, runLink } from "./host.js";

export const WRONG = ["failed", "missing", "blocked", "stale"];
export const STATES = [...WRONG, "waiting", "running", "ok"];

/**
 * One date of a pipeline, from the number of its cycles in each state. `state` is the gravest of them, `text` lists
 * them all, and `share` is "3/24" if 3 of 24 cycles are in that state.
 */
export function summariseDate(counts = {}, broken = false) {
  const states = STATES.filter((state) => counts[state]);
  const total = states.reduce((sum, state) => sum + counts[state], 0);
  const text = total > 1 ? states.map((state) => `${counts[state]} ${state}`).join(", ") : (states[0] ?? (broken ? "unknown, since its file is broken" : "no cycle"));
  const share = total < 2 ? "" : states.length > 1 ? `${counts[states[0]]}/${total}` : String(total);
  return { state: states[0] ?? "none", text, share };
}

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
