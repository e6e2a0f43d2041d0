// What can be done with a pipeline, wherever it is shown.
import { route } from "./address.js";
import { get, getPipeline, region } from "./api.js";
import { badge, businessTime, button, dialog, empty, h, icon, labelled } from "./dom.js";
import { airflowLink, externalLink, runLink, scope, session } from "./host.js";

const TYPES = { pipeline: "Pipeline", python: "Python DAG", dimension: "Dimension", fact: "Fact", summary: "Summary", external: "Elsewhere" };

export const typeOptions = Object.entries(TYPES).slice(0, -1);
export const typeBadge = (row) => badge(TYPES[row.type], row.nodeCount ? "table" : "plain");
export const mayBackfill = (row) => session.mayRun && row.schedule && !row.broken;
export const warningBadges = (row) => (row.broken ? [" ", badge("broken")] : row.paused && [" ", badge("paused")]);

/** The links and buttons that a pipeline offers, for a menu or a panel. */
export function actions(row, withGraph = true) {
  const { dagId } = row;
  return [
    !scope && row.schedule && h("a", { href: route("", { q: dagId }) }, "Status"),
    withGraph && h("a", { href: route("graph", dagId) }, "Graph"),
    airflowLink(["dags", dagId, "runs"], "Scheduled instances"),
    h("a", { href: route("instances", dagId) }, "Backfill instances"),
    row.type === "python" ? airflowLink(["dags", dagId, "code"], "Definition") : button("Definition", () => showDefinition(dagId)),
    row.nodeCount && button("Materialisation code", () => showCode(dagId)),
    row.nodeCount && h("a", { href: route("fields", dagId) }, "Fields"),
    mayBackfill(row) && h("a", { href: route("new", dagId) }, "Backfill"),
    airflowLink(["dags", dagId, "events"], "Operation log"),
    row.editUrl && externalLink(row.editUrl, "Edit"),
  ].filter(Boolean);
}

/** A "⋯" button and the menu of actions that it opens. */
export function actionMenu(row) {
  const menu = h("div.menu", { popover: "auto", "data-key": `actions ${row.dagId}`, onclick: () => menu.hidePopover() }, actions(row));
  for (const item of menu.children) item.dataset.key = `${item.textContent} of ${row.dagId}`;
  const opener = button("⋯", () => {}, { "aria-label": `Actions for ${row.dagId}`, "data-key": `menu ${row.dagId}` });
  opener.popoverTargetElement = menu;
  menu.addEventListener("beforetoggle", () => {
    const { right, bottom } = opener.getBoundingClientRect();
    const top = Math.min(bottom + 4, innerHeight - 34 * menu.childElementCount - 16);
    Object.assign(menu.style, { right: `${innerWidth - right}px`, top: `${Math.max(4, top)}px` });
  });
  return [opener, menu];
}

/** The header of a view about one pipeline. It has no title on the DAG's own tab, where Airflow shows the name. */
export function heading(dagId, title, ...tools) {
  const own = dagId === scope;
  return h("header.toolbar", !own && h("h1", dagId, h("span.muted", ` / ${title}`)), h("span.grow"), tools);
}

/** A row of tiles for a pipeline's last cycles, from the route `recent`. */
export function recentCycles(cycles = []) {
  const cells = cycles.map(({ dagId, businessTime: time, state, runId }) => {
    const text = `${businessTime(time)}: ${state === "none" ? "no run" : state}`;
    const attributes = { class: "tile", "data-state": state, title: text, "aria-label": text };
    return runId ? runLink(dagId, runId, icon(), { ...attributes, tabindex: "-1" }) : h("span", { ...attributes, role: "img" }, icon());
  });
  return h("span.strip", cells);
}

function showDefinition(dagId) {
  const body = h("div");
  region(body, () => getPipeline(dagId), (row) => {
    if (!row.definition) return empty("The definition is not shown", "You may not read this DAG's code. Ask for access.");
    return [h("p.muted", row.file, row.broken && ", as it last loaded"), h("pre", { tabindex: "0" }, row.definition)];
  });
  dialog(`Definition of ${dagId}`, body);
}

/** Opens a dialog with the SQL of a logical table, or of one of its nodes. */
export function showCode(dagId, node) {
  const body = h("div");
  const date = h("input", { type: "date", onchange: () => refresh() });
  const refresh = region(body, () => get(["tables", dagId, "sql"], { date: date.value, node }), (code) => {
    date.value = code.businessDate;
    return code.nodes.map(({ task, sql }) => [h("h3", task, h("span.muted", ` ${code.dialect}`)), h("pre", { tabindex: "0" }, sql)]);
  });
  dialog(`Materialisation code of ${dagId}`, h("div.toolbar", labelled("Business date", date)), body);
}
