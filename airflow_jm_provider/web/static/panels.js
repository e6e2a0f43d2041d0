// The panel beside a graph, for the selected pipeline, edge, activity or node.
import { actions, showCode, typeBadge, warningBadges } from "./actions.js";
import { brokenFile } from "./broken.js";
import { button, facts, h, prose } from "./dom.js";
import { airflowLink } from "./host.js";
import { splitAtBreaks } from "./measure.js";

/** For each kind of link that an upstream task makes, what that task is called. */
const UPSTREAM_TASKS = { marker: "Marker", trigger: "Triggered by", asset: "Asset updated by" };
const LINK_KINDS = { sensor: "by a sensor", marker: "by a marker", trigger: "by a trigger", asset: "by an asset" };

const breakable = (name) => splitAtBreaks(name).map((piece) => [piece, h("wbr")]);
const joinDistinct = (items, separator) => [...new Set(items.filter(Boolean))].join(separator);
/** Which of the parent's cycles the child waits for, such as "the last 7 days". */
export const describeCycles = (edge) => joinDistinct(edge.waits.map((wait) => wait.cycles), "; ");
/** The kind of link, unless it is a checker, and the fields that are read through it. */
export const describeLink = (edge) => joinDistinct(edge.waits.flatMap((wait) => [LINK_KINDS[wait.kind], ...wait.fields]), ", ");

/** Parents or children, gathered under what their edges say. */
function listRelatives({ links, more }) {
  const line = ({ id, edge, open }) => h("div", open ? button(breakable(id), open, { class: "link", "data-key": `to ${id}` }) : id, describeLink(edge) && h("small", describeLink(edge)));
  const gathered = [...Map.groupBy(links, ({ edge }) => describeCycles(edge))].sort(([, a], [, b]) => a.length - b.length);
  return links.length > 0 && [gathered.map(([cycles, own]) => h("div.relatives", h("em", cycles), own.map(line))), more && h("p", more)];
}

/** `onDate` is the chosen date and an element with its cycles, and `recent` an element with the last cycles. */
export function pipelinePanel(row, { onDate, recent, parents, children, isCentre }) {
  const family = [["Parents", listRelatives(parents)], ["Children", listRelatives(children)]];
  if (row.type === "external") {
    return [h("h2", row.dagId), row.broken ? brokenFile(row.broken, true) : h("p.muted", "It runs in another deployment, or it does not exist."), facts(family)];
  }
  return [
    h("h2", row.dagId),
    h("p", typeBadge(row), warningBadges(row), " ", row.displayName),
    row.broken && brokenFile(row.broken, true),
    row.description && h("p.muted", row.description),
    facts([
      onDate ? [`On ${onDate[0]}`, onDate[1]] : [],
      ["Schedule", row.schedule && [h("code", row.schedule), ` ${row.timezone}`]],
      ["Recent cycles", recent],
      ...family,
      ["Not followed", row.unresolved?.length > 0 && row.unresolved.map((text) => h("p", prose(text)))],
      ["Owners", row.owners.join(", ")],
      ["Priorities", row.priorities.join(", ")],
      ["Business unit", row.businessUnit],
      ["Key", row.table?.primaryKey.join(", ")],
      ["File", row.file],
    ]),
    h("div.links", actions(row, !isCentre)),
  ];
}

export function edgePanel(edge) {
  const factsOf = (wait) => {
    if (wait.unresolved) return [["Not followed", prose(wait.unresolved)]];
    if (wait.kind in UPSTREAM_TASKS) return [[UPSTREAM_TASKS[wait.kind], wait.activity], ["Cycles", wait.cycles], ["Clears", wait.checker]];
    const waiter = wait.kind === "sensor" ? "Sensor" : "Checker";
    const offsets = wait.offsets !== wait.cycles && h("code", wait.offsets);
    return [[waiter, wait.checker || "none"], ["Waits for", wait.activity ?? "the whole run"], ["Cycles", wait.cycles], ["Offsets", offsets], ["Fields", wait.fields.join(", ")]];
  };
  return [h("h2", `${edge.from} → ${edge.to}`), edge.waits.map((wait) => facts(factsOf(wait)))];
}

/** For an activity or a node inside the open box of the pipeline `row`. */
export function partPanel(row, part) {
  const node = row.table?.nodes.find(({ task }) => task === part.id);
  return [
    h("h2", part.id),
    facts([
      ["Pipeline", row.dagId],
      ["Type", part.type],
      ["After", part.after.join(", ")],
      ["Waits for", part.waits.length > 0 && part.waits.map((wait) => h("div", wait))],
      ["Physical table", node?.physical],
      ["Fields", node?.fields.join(", ")],
    ]),
    h("div.links", node && button("Materialisation code", () => showCode(row.dagId, part.id)), airflowLink(["dags", row.dagId, "tasks", part.id], "Instances and logs")),
  ];
}
