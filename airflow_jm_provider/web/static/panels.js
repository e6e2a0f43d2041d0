// Beside the graph: the selected pipeline, edge, activity or node.
import { actions, flags, showCode, typeBadge } from "./actions.js";
import { brokenFile } from "./broken.js";
import { button, facts, h } from "./dom.js";
import { airflowLink } from "./host.js";

const LEADS = { marker: "Marker", trigger: "Triggered by", asset: "Asset updated by" };

const joined = (items) => [...new Set(items)].join(", ");
export const offsetsOf = (edge) => joined(edge.waits.map((wait) => wait.offsets));
export const fieldsOf = (edge) => joined(edge.waits.flatMap((wait) => wait.fields));

function relatives({ links, more }) {
  const line = ({ id, edge, open }) => h("div", open ? button(id, open, { class: "link", "data-key": `to ${id}` }) : id, " ", h("span.muted", offsetsOf(edge)));
  return links.length > 0 && [links.map(line), more && h("p", more)];
}

export function nodePanel(row, recent, parents, children, central) {
  const family = [["Parents", relatives(parents)], ["Children", relatives(children)]];
  if (row.type === "external") {
    return [h("h2", row.dagId), row.broken ? brokenFile(row.broken, true) : h("p.muted", "It runs in another deployment, or it does not exist."), facts(family)];
  }
  return [
    h("h2", row.dagId),
    h("p", typeBadge(row), flags(row), " ", row.displayName),
    row.broken && brokenFile(row.broken, true),
    row.description && h("p.muted", row.description),
    facts([
      ["Schedule", row.schedule && [h("code", row.schedule), ` ${row.timezone}`]],
      ["Recent cycles", row.schedule && !row.broken && recent],
      ...family,
      ["Not followed", row.unresolved?.length > 0 && row.unresolved.map((text) => h("p", text.replaceAll("`", "")))],
      ["Owners", row.owners.join(", ")],
      ["Priorities", row.priorities.join(", ")],
      ["Business unit", row.businessUnit],
      ["Key", row.table?.primaryKey.join(", ")],
      ["File", row.file],
    ]),
    h("div.links", actions(row, !central)),
  ];
}

export function edgePanel(edge) {
  const told = (wait) => {
    if (wait.unresolved) return [["Not followed", wait.unresolved.replaceAll("`", "")]];
    if (wait.kind in LEADS) return [[LEADS[wait.kind], wait.activity], ["Clears", wait.checker]];
    const waiter = wait.kind === "sensor" ? "Sensor" : "Checker";
    return [[waiter, wait.checker || "none"], ["Waits for", wait.activity ?? "the whole run"], ["Offsets", wait.offsets], ["Fields", wait.fields.join(", ")]];
  };
  return [h("h2", `${edge.from} → ${edge.to}`), edge.waits.map((wait) => facts(told(wait)))];
}

export function partPanel(row, part) {
  const node = row.table?.nodes.find(({ task }) => task === part.id);
  return [
    h("h2", part.id),
    facts([
      ["Of", row.dagId],
      ["Type", part.type],
      ["After", part.after.join(", ")],
      ["Waits for", part.waits.length > 0 && part.waits.map((wait) => h("div", wait))],
      ["Physical table", node?.physical],
      ["Fields", node?.fields.join(", ")],
    ]),
    h("div.links", node && button("Materialisation code", () => showCode(row.dagId, part.id)), airflowLink(["dags", row.dagId, "tasks", part.id], "Instances and logs")),
  ];
}
