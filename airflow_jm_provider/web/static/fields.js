// A logical table's fields: when each is stale, where it comes from and what reads it.
import { heading, showCode } from "./actions.js";
import { go, route, settings } from "./address.js";
import { get, getPipeline, region } from "./api.js";
import { brokenFile } from "./broken.js";
import { showChains } from "./chains.js";
import { badge, button, empty, fill, h, icon, labelled, legend, notice, table } from "./dom.js";
import { session } from "./host.js";

const STALE_CAUSES = {
  missing: "never computed",
  changed: "its definition changed",
  inputStale: "an input is stale",
  keysMoved: "its nodes hold different keys",
  inputRewritten: "an input was rewritten later",
};

export function fieldsView(dagId) {
  const [body, chains, tools] = [h("div"), h("section"), h("span.toolbar")];
  const [values, remember] = settings({ from: "", to: "", select: [], field: "" });
  const onchange = () => refresh(remember({ from: dates[0].value, to: dates[1].value }));
  const dates = ["from", "to"].map((key) => h("input", { type: "date", value: values[key], onchange }));
  const chosen = new Set(values.select);

  async function load() {
    const unknown = { dates: [], stale: {} };
    const report = get(["tables", dagId, "stale"], { from: values.from, to: values.to }).catch((error) => ({ ...unknown, error: error.message }));
    const { table, broken } = await getPipeline(dagId);
    return { fields: table?.fields, broken, report: broken ? unknown : await report };
  }

  function showTools({ stale, dates: shown }) {
    const openForm = (query) => () => go(route("new", dagId, query));
    const range = { from: values.from || shown[0], to: values.to || shown.at(-1) };
    const days = Object.values(stale).flatMap(Object.keys).sort();
    fill(tools, session.mayRun && [
      button("Backfill what is stale", openForm({ mode: "stale", from: days[0], to: days.at(-1) }), { disabled: !days.length, "data-key": "stale" }),
      button(chosen.size ? `Backfill ${chosen.size} selected` : "Backfill selected", openForm({ mode: "chosen", parts: [...chosen], ...range }), { class: "primary", "data-key": "selected", disabled: !chosen.size }),
    ]);
  }

  function render({ fields, broken, report }) {
    if (!fields) return broken ? brokenFile(broken, true) : empty("This is not a logical table", "Only logical tables have fields.");
    [report.dates[0], report.dates.at(-1)].forEach((day, n) => day && !values[n ? "to" : "from"] && (dates[n].value = day));
    if (broken) fill(tools);
    else showTools(report);
    const openChains = (name) => {
      remember({ field: name });
      showChains(chains, dagId, name, true);
    };
    const rows = fields.map((field) => [
      h("input", {
        type: "checkbox",
        checked: chosen.has(field.name),
        "aria-label": `Select ${field.name}`,
        "data-key": `select ${field.name}`,
        disabled: Boolean(broken),
        onchange: ({ target }) => {
          chosen[target.checked ? "add" : "delete"](field.name);
          remember({ select: [...chosen] });
          showTools(report);
        },
      }),
      [button(field.name, () => openChains(field.name), { class: "name", "data-key": `field ${field.name}` }), field.key && [" ", badge("key", "plain")], field.description && h("small", field.description)],
      field.type,
      field.definition ? h("code", field.definition) : h("span.muted", "not shown"),
      field.nodes.map((node) => h("div", button(node, () => showCode(dagId, node), { class: "link", "data-key": `${node} of ${field.name}` }))),
      field.owner,
      h("span.strip.wrap", report.dates.map((day) => staleCell(day, report.stale[field.name]?.[day]))),
    ]);
    const nonKeys = fields.filter((field) => !field.key);
    const first = fields.find((field) => field.name === values.field) ?? nonKeys.find((field) => report.stale[field.name]) ?? nonKeys[0] ?? fields[0];
    if (!chains.hasChildNodes()) showChains(chains, dagId, first.name);
    return [
      broken && [brokenFile(broken, true), h("p.muted", "These are its fields as they last loaded.")],
      report.error && notice(`Staleness is unknown: ${report.error}`),
      table(["", "Field", "Type", "Definition", "Node", "Owner", "By business date"], rows),
      !broken && legend([["ok", "up to date"], ["stale", "stale"], ["missing", "never computed"]]),
    ];
  }

  const refresh = region(body, load, render, () => 15000);
  return [heading(dagId, "Fields", labelled("From", dates[0]), labelled("To", dates[1]), tools), body, chains];
}

function staleCell(day, cause) {
  const text = `${day}: ${STALE_CAUSES[cause] ?? "up to date"}`;
  return h("span.tile", { role: "img", "data-state": !cause ? "ok" : cause === "missing" ? "missing" : "stale", title: text, "aria-label": text }, icon());
}
