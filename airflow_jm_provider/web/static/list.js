// The list of pipelines and logical tables.
import { actionMenu, mayBackfill, strip, typeBadge, typeOptions } from "./actions.js";
import { get, region } from "./api.js";
import { badge, checkbox, count, debounced, empty, fill, h, notice, pager, prose, select, table } from "./dom.js";
import { externalLink, route } from "./host.js";

const PAGE = 50;
// Kept while the user looks at a pipeline and comes back.
const filters = { q: "", type: "", project: "", owner: "", stale: false, offset: 0 };

export function listView() {
  const [choices, body] = [h("span.toolbar"), h("div")];
  const staleness = get("stale").catch((error) => ({ stale: {}, errors: [error.message] }));
  const change = (key) => (value) => {
    Object.assign(filters, { offset: 0, [key]: value });
    refresh();
  };
  const search = h("input.search", {
    type: "search",
    value: filters.q,
    placeholder: "Search names, fields, owners and tags",
    "aria-label": "Search",
    oninput: debounced(() => change("q")(search.value), 150),
  });
  const filter = (key, all, options) => select([["", all], ...options], filters[key], change(key), { "aria-label": all, "data-key": key });

  async function load() {
    const stale = filters.stale && Object.entries((await staleness).stale).filter(([, fields]) => fields.length);
    const only = stale ? ["?", ...stale.map(([dagId]) => dagId)] : null;
    return get("pipelines", { ...filters, stale: null, only, limit: PAGE });
  }

  function render(data) {
    fill(
      choices,
      filter("type", "All types", typeOptions),
      filter("project", "All projects", data.projects.map((id) => [id, id])),
      filter("owner", "All owners", data.owners.map((owner) => [owner, owner])),
      checkbox("stale", "Stale only", filters.stale, change("stale")),
    );
    const warnings = h("div");
    staleness.then(({ errors }) => fill(warnings, errors.map((text) => notice(`Stale fields are unknown: ${text}`))));
    const headings = ["Name", "Type", "Project", "Owners", "Priority", "Schedule", "Recent cycles", "Stale fields", "Actions"];
    return [
      data.broken.map(broken),
      warnings,
      data.total ? table(headings, data.pipelines.map((row) => cells(row, staleness))) : nothing(),
      pager(data.total, filters.offset, PAGE, change("offset")),
    ];
  }

  const refresh = region(body, load, render, () => 15000);
  return [h("div.toolbar", search, choices), body];
}

function nothing() {
  return filters.q || filters.type || filters.project || filters.owner || filters.stale
    ? empty("Nothing matches", "Change the search or the filters.")
    : empty("No pipelines yet", "Put a `*.pipeline.yml` file beside a loader that calls `load_airflow_dags(globals())`.");
}

function cells(row, staleness) {
  const stale = h("span");
  staleness.then((found) => {
    const fields = found.stale[row.dagId];
    const link = () => h("a", { href: route("fields", row.dagId), title: fields.join(", ") }, badge(count(fields.length, "field"), "stale"));
    if (fields) fill(stale, fields.length ? link() : h("span.muted", "none"));
  });
  const name = h("a.name", { href: route("graph", row.dagId), "data-key": row.dagId }, row.name);
  const backfill = mayBackfill(row) && h("a.button", { href: route("new", row.dagId), "aria-label": `Backfill ${row.dagId}` }, "Backfill");
  return [
    [name, row.paused && [" ", badge("paused")], row.displayName && h("small", row.displayName)],
    typeBadge(row),
    row.projectId,
    row.owners.join(", "),
    row.priorities.join(", "),
    row.schedule ? [h("code", row.schedule), h("small", `${row.frequency}, ${row.timezone}`)] : h("span.muted", "none"),
    strip(row),
    stale,
    h("span.toolbar.tight", backfill, actionMenu(row)),
  ];
}

function broken({ file, errors, editUrl }) {
  const line = ({ line, column, message, source }) =>
    h("div", h("p", h("code", `${line}:${column}`), " ", prose(message)), source && h("pre", `${source}\n${" ".repeat(column - 1)}^`));
  const summary = h("summary", h("strong", file), ` is not loaded: ${count(errors.length, "error")}`);
  return h("details.notice.error", summary, errors.map(line), editUrl && externalLink(editUrl, "Edit"));
}
