// A field's production and consumption chains, and the details, logs and code of each box in them.
import { actions, typeBadge, warningBadges } from "./actions.js";
import { route } from "./address.js";
import { get, getPipeline, region } from "./api.js";
import { brokenFile } from "./broken.js";
import { arrowPath, arrows, canvas, placeAt } from "./canvas.js";
import { badge, businessTime, button, dialog, empty, facts, fill, h, icon, notes, select } from "./dom.js";
import { airflowLink, logLink } from "./host.js";
import { layOut } from "./layout.js";
import { textWidth } from "./measure.js";

const SHOWN_LOGS = 7;

/** Fills the section with both chains of one field. */
export function showChains(section, dagId, name, scrollToThem) {
  region(section, () => get("lineage", { field: `${dagId}.${name}`, broken: true }), (lineage) => {
    const production = h("div");
    const choose = (n) => fill(production, drawChain(lineage.production[n].edges, lineage, lineage.production[n].node) ?? empty("It reads no column", "Its value is a constant."));
    choose(0);
    const nodes = lineage.production.map(({ node }, n) => [n, node]);
    const consumption = drawChain(lineage.consumption, lineage) ?? empty("Nothing reads it", "A shell or Python activity can name it under `dataInputs`.");
    if (scrollToThem) requestAnimationFrame(() => section.scrollIntoView({ block: "nearest", behavior: "smooth" }));
    return [
      Object.entries(lineage.broken).map(([id, file]) => id !== dagId && brokenFile(file)),
      notes(lineage.notes),
      h(
        "div.columns",
        h("div", h("div.toolbar.subhead", h("h2", `Production chain of ${name}`), nodes.length > 1 && select(nodes, 0, choose, { "aria-label": "Production chain" })), production),
        h("div", h("div.toolbar.subhead", h("h2", `Consumption chain of ${name}`)), consumption),
      ),
    ];
  });
}

/** Returns null for a chain with no edges. `ownNode` is the node of the field's own table whose chain this is. */
function drawChain(pairs, { field: own, parts, broken }, ownNode) {
  if (!pairs.length) return null;
  const widthOf = ({ owner, name }) => Math.max(textWidth(name, 13) + (broken[owner] ? 62 : 0), textWidth(owner, 12)) + 24;
  const card = (box) => {
    const { owner, name } = parts[box.id];
    return button([h("span", name, broken[owner] && [" ", badge("broken")]), h("small", owner)], () => openPart(parts[box.id], box.id === own && ownNode), {
      class: box.id === own ? "part selected" : "part",
      style: placeAt(box),
      title: box.id,
      "aria-haspopup": "dialog",
      "data-key": box.id,
    });
  };
  const surface = canvas("Lineage", () => {
    const boxes = new Map(pairs.flat().map((id) => [id, { id, width: widthOf(parts[id]), height: 42 }]));
    const edges = pairs.map(([from, to]) => ({ from, to }));
    surface.fit(layOut([...boxes.values()], edges, { frame: surface.frame(), columnGap: 40, rowGap: 10 }));
    surface.draw(arrows(edges.map((edge) => ({ d: arrowPath(boxes.get(edge.from), boxes.get(edge.to), edge) }))), [...boxes.values()].map(card));
    surface.reveal(boxes.get(own));
  });
  return surface.element;
}

/** Opens the dialog of one box: a field of a logical table, an activity that reads one, or a column of a raw table. */
function openPart({ kind, owner, name }, chosenNode) {
  const body = h("div.part-details");
  dialog(`${owner}.${name}`, body);
  if (kind === "column") {
    const search = h("a", { href: route("pipelines", { q: owner }) }, "Find the pipelines that read or write this table");
    return fill(body, facts([["Raw table", owner], ["Column", name]]), h("p.muted", "It is not part of a logical table, so it has no log or code here."), search);
  }
  region(body, () => getPipeline(owner), (row) => {
    const part = kind === "field" ? describeField(row, name, chosenNode) : describeActivity(row, name);
    if (!part) return empty("It is no longer there", "Its definition has changed. Reload the page.");
    return [
      row.broken && brokenFile(row.broken),
      h("h3", "Details"),
      facts([[row.table ? "Logical table" : "Pipeline", [owner, " ", typeBadge(row), warningBadges(row)]], ...part.facts]),
      h("section", { "aria-label": "Log" }, h("h3", "Log"), listLogs(row, part.task)),
      h("section", { "aria-label": "Code" }, h("h3", "Code"), row.mayReadCode ? part.code() : h("p.muted", "You may not read the code of this DAG. Ask for access.")),
      h("div.toolbar.part-links", kind === "field" && h("a", { href: route("fields", owner, { field: name }) }, "Chains of this field"), actions(row)),
    ];
  });
}

const codeBlock = (text) => h("pre", { tabindex: "0" }, text);

/** Its facts, the task that computes it, and a function that makes the element with its code. */
function describeField(row, name, chosenNode) {
  const field = row.table?.fields.find((each) => each.name === name);
  if (!field) return null;
  const task = chosenNode || field.nodes[0];
  const code = () => {
    if (row.broken) return h("p.muted", "Its code is shown once its file loads again.");
    const element = h("div");
    region(element, () => get(["tables", row.dagId, "sql"], { node: task }), ({ businessDate, nodes }) => [h("small", `${task}, for ${businessDate}`), codeBlock(nodes[0].sql)]);
    return element;
  };
  const own = [
    ["Type", [field.type, field.key && [" ", badge("key", "plain")]]],
    ["Definition", field.definition && h("code", field.definition)],
    ["Description", field.description],
    ["Owner", field.owner],
    ["Node", task],
    ["Physical table", row.table.nodes.find((node) => node.task === task)?.physical],
  ];
  return { facts: own, task, code };
}

function describeActivity(row, name) {
  const activity = row.activities.find((each) => each.name === name);
  if (!activity) return null;
  const text = activity.code ?? row.definition;
  const code = () => (text ? codeBlock(text) : airflowLink(["dags", row.dagId, "code"], "The DAG's file"));
  return { facts: [["Type", activity.type], ["After", activity.after.join(", ")], ["Owners", row.owners.join(", ")]], task: name, code };
}

/** A link to the task's log in each of the last cycles that have a run, the latest first. */
function listLogs({ dagId, frequency, broken }, task) {
  const [element, all] = [h("div.toolbar"), airflowLink(["dags", dagId, "tasks", task], "All instances and logs")];
  const link = ({ runId, state, businessTime: time }) =>
    logLink(dagId, runId, task, [h("span.tile", { "data-state": state, role: "img", "aria-label": state }, icon()), businessTime(time)], { class: "total" });
  if (!frequency || broken) return all;
  region(element, () => get("recent", { dag: dagId }), ({ recent }) => [recent[dagId].filter((cycle) => cycle.runId).slice(-SHOWN_LOGS).reverse().map(link), all]);
  return element;
}
