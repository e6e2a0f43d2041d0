// The search and the filters that the grid and the list share.
import { typeOptions } from "./actions.js";
import { debounce, empty, fill, h, select } from "./dom.js";

export const FILTERS = { q: "", type: "", project: "", owner: "" };
export const PAGE_SIZE = 50;

export const hasFilters = (values) => Object.keys(FILTERS).some((key) => values[key]);

/** Returns {element, offer}. Call `offer` with each answer of the server, to fill the menus of projects and owners. */
export function filterBar(values, change) {
  const choices = h("span.toolbar");
  const search = h("input.search", {
    type: "search",
    value: values.q,
    placeholder: "Search names, tables, fields, tags",
    "aria-label": "Search",
    oninput: debounce(() => change({ q: search.value }), 150),
  });
  const filter = (key, all, options) => {
    const unknown = values[key] && !options.some(([option]) => String(option) === values[key]);
    const offered = [["", all], ...options, ...(unknown ? [[values[key], values[key]]] : [])];
    return offered.length > 1 && select(offered, values[key], (value) => change({ [key]: value }), { "aria-label": all, "data-key": key });
  };
  let offered;
  function offer({ projects, owners }) {
    // Building a menu again would close it while the user is choosing.
    if (offered === (offered = JSON.stringify([projects, owners]))) return;
    const plain = (names) => names.map((name) => [name, name]);
    fill(choices, filter("type", "All types", typeOptions), filter("project", "All projects", plain(projects)), filter("owner", "All owners", plain(owners)));
  }
  return { element: [search, choices], offer };
}

/** What a view shows when it has no pipeline to list. */
export function noPipelines(isFiltered) {
  return isFiltered
    ? empty("Nothing matches", "Change the search or the filters.")
    : empty("No pipelines yet", "Put a `*.pipeline.yml` file beside a loader that calls `load_airflow_dags(globals())`.");
}
