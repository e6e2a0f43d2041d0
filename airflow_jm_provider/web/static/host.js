// This page is a frame in Airflow's. Here are Airflow's theme, links to its pages, and the user who is logged in.
import { h } from "./dom.js";

const framed = window.parent !== window;

/** Filled in at start: `user`, `mayRun`, and `airflow`, the path of its UI. */
export const session = {};
/** On a DAG's own tab, the id of that DAG. Otherwise null. */
export const scope = new URLSearchParams(location.search).get("dag");
/** Whether this is the tab of the DAG that runs backfills. That DAG is no pipeline, so its tab lists every backfill. */
export const onController = scope === "jm_backfill";

/** Keeps the page light or dark as Airflow is. */
export function followTheme() {
  const root = window.parent.document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const dark = framed ? root.classList.contains("dark") : system.matches;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
  };
  if (framed) new MutationObserver(apply).observe(root, { attributeFilter: ["class"] });
  system.addEventListener("change", apply);
  apply();
}

/** A link to a page of Airflow's, which opens in Airflow's own frame: airflowLink(["dags", id], "Runs") */
export function airflowLink(parts, label, attributes = {}) {
  const href = `${session.airflow}/${parts.map(encodeURIComponent).join("/")}`;
  const onclick = (event) => {
    if (!framed || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    window.parent.history.pushState(null, "", href);
    window.parent.dispatchEvent(new window.parent.PopStateEvent("popstate"));
  };
  return h("a", { href, onclick, ...attributes }, label);
}

export const runLink = (dagId, runId, label, attributes) =>
  airflowLink(runId ? ["dags", dagId, "runs", runId] : ["dags", dagId], label, attributes);

export const logLink = (dagId, runId, task, label, attributes) =>
  airflowLink(["dags", dagId, "runs", runId, "tasks", task], label, attributes);

/** A link to another site. The frame may not open tabs, so Airflow's page opens it. */
export function externalLink(href, label) {
  const onclick = (event) => {
    event.preventDefault();
    Object.assign(window.parent.document.createElement("a"), { href, target: "_blank", rel: "noopener noreferrer" }).click();
  };
  return h("a", { href, onclick }, label);
}
