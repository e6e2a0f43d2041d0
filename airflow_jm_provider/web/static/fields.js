// A logical table's fields: when each is stale, where it comes from and what reads it.
import { heading, showCode } from "./actions.js";
import { get, region } from "./api.js";
import { arrows, at, canvas, course } from "./canvas.js";
import { badge, button, empty, fill, h, labelled, legend, notes, notice, select, table } from "./dom.js";
import { route, session } from "./host.js";
import { layered } from "./layout.js";

const CAUSES = {
  missing: "never computed",
  changed: "its definition changed",
  inputStale: "an input is stale",
  inputRewritten: "an input was rewritten later",
};

export function fieldsView(dagId) {
  const [body, chains, tools] = [h("div"), h("section"), h("span.toolbar")];
  const dates = ["from", "to"].map(() => h("input", { type: "date", onchange: () => refresh() }));
  const chosen = new Set();

  async function load() {
    const span = { from: dates[0].value, to: dates[1].value };
    const report = get(["tables", dagId, "stale"], span).catch((error) => ({ dates: [], stale: {}, error: error.message }));
    return { ...(await get(["tables", dagId])), report: await report };
  }

  function showTools({ stale }) {
    const form = (query) => () => (location.hash = `${route("new", dagId)}?${new URLSearchParams(query)}`);
    const days = Object.values(stale).flatMap(Object.keys).sort();
    fill(tools, session.mayRun && [
      button("Backfill what is stale", form({ stale: 1, from: days[0], to: days.at(-1) }), { disabled: !days.length }),
      button(chosen.size ? `Backfill ${chosen.size} selected` : "Backfill selected", form({ fields: [...chosen] }), { class: "primary", disabled: !chosen.size }),
    ]);
  }

  function render({ fields, report }) {
    if (report.dates.length) [dates[0].value, dates[1].value] = [report.dates[0], report.dates.at(-1)];
    showTools(report);
    const rows = fields.map((field) => [
      h("input", {
        type: "checkbox",
        checked: chosen.has(field.name),
        "aria-label": `Select ${field.name}`,
        onchange: ({ target }) => showTools(report, chosen[target.checked ? "add" : "delete"](field.name)),
      }),
      [button(field.name, () => showChains(chains, dagId, field.name, true), { class: "name" }), field.key && [" ", badge("key", "plain")], field.description && h("small", field.description)],
      field.type,
      h("code", field.definition),
      field.nodes.map((node) => h("div", button(node, () => showCode(dagId, node), { class: "link" }))),
      field.owner,
      h("span.strip.wrap", report.dates.map((day) => staleCell(day, report.stale[field.name]?.[day]))),
    ]);
    const values = fields.filter((field) => !field.key);
    if (!chains.hasChildNodes()) showChains(chains, dagId, (values.find((field) => report.stale[field.name]) ?? values[0] ?? fields[0]).name);
    return [
      report.error && notice(`Staleness is unknown: ${report.error}`),
      table(["", "Field", "Type", "Definition", "Node", "Owner", "By business date"], rows),
      legend([["success", "up to date"], ["stale", "stale"], ["none", "never computed"]]),
    ];
  }

  const refresh = region(body, load, render);
  return [heading(dagId, "Fields", labelled("From", dates[0]), labelled("To", dates[1]), tools), body, chains];
}

function staleCell(day, cause) {
  const text = `${day}: ${CAUSES[cause] ?? "up to date"}`;
  return h("span.cell", { role: "img", "data-state": !cause ? "success" : cause === "missing" ? "none" : "stale", title: text, "aria-label": text });
}

function showChains(section, dagId, name, reveal) {
  region(section, () => get("lineage", { field: `${dagId}.${name}` }), (lineage) => {
    const production = h("div");
    const choose = (n) => fill(production, chain(lineage.production[n].edges, lineage.field, "It reads no column", "Its value is a constant."));
    choose(0);
    const nodes = lineage.production.map(({ node }, n) => [n, node]);
    if (reveal) requestAnimationFrame(() => section.scrollIntoView({ block: "nearest", behavior: "smooth" }));
    return [
      notes(lineage.notes),
      h(
        "div.columns",
        h("div", h("div.toolbar.subhead", h("h2", `Production chain of ${name}`), nodes.length > 1 && select(nodes, 0, choose, { "aria-label": "Production chain" })), production),
        h("div", h("div.toolbar.subhead", h("h2", `Consumption chain of ${name}`)), chain(lineage.consumption, lineage.field, "Nothing reads it", "A shell or Python activity can name it under `dataInputs`.")),
      ),
    ];
  });
}

function chain(pairs, own, ...ifEmpty) {
  if (!pairs.length) return empty(...ifEmpty);
  const boxes = new Map(pairs.flat().map((id) => [id, { id, width: 156, height: 42 }]));
  const edges = pairs.map(([from, to]) => ({ from, to }));
  const size = layered([...boxes.values()], edges, 48);
  const surface = canvas("Lineage");
  const card = (box) => {
    const dot = box.id.lastIndexOf(".");
    return h(`div.part.${box.id === own ? "selected" : ""}`, { style: at(box), title: box.id }, h("span", box.id.slice(dot + 1)), h("small", box.id.slice(0, dot)));
  };
  surface.draw({ ...size, focus: boxes.get(own) }, arrows(edges.map((edge) => course(boxes.get(edge.from), boxes.get(edge.to), edge.via))), [...boxes.values()].map(card));
  return surface.element;
}
