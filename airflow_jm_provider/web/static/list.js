// The list of pipelines and logical tables.
import { actionMenu, mayBackfill, recentCycles, typeBadge, warningBadges } from "./actions.js";
import { route, settings } from "./address.js";
import { get, loadAside, region } from "./api.js";
import { brokenFiles } from "./broken.js";
import { badge, checkbox, count, h, notice, pager, table } from "./dom.js";
import { filterBar, FILTERS, hasFilters, noPipelines, PAGE_SIZE } from "./filters.js";

const HEADINGS = ["Name", "Type", "Project", "Owners", "Priority", "Schedule", "Recent cycles", "Stale fields", "Actions"];
const POLL_MS = 15000;

export function listView() {
  const [values, remember] = settings({ ...FILTERS, stale: false, offset: 0 });
  const body = h("div");
  const change = (changes) => refresh(remember({ offset: 0, ...changes }));
  const filters = filterBar(values, change);

  const askStaleness = () => get("stale").catch((error) => ({ stale: {}, neverComputed: [], errors: [error.message] }));
  let [asked, shown] = [null, []];
  const staleness = loadAside(() => (asked = askStaleness()), POLL_MS, ({ errors }) => {
    if (values.stale) refresh();
    return errors.map((text) => notice(`Stale fields are unknown: ${text}`));
  });
  const recent = loadAside(async () => (shown.length ? (await get("recent", { dag: shown })).recent : {}), POLL_MS);

  async function load() {
    const stale = values.stale && Object.entries((await asked).stale).filter(([, fields]) => fields.length);
    const only = stale ? ["?", ...stale.map(([dagId]) => dagId)] : null;
    return get("pipelines", { ...values, stale: null, only, broken: true, limit: PAGE_SIZE });
  }

  function render(data) {
    filters.offer(data);
    shown = data.pipelines.map((row) => row.dagId);
    recent.refresh();
    const rows = data.pipelines.map((row) => cells(row, recent.cell((found) => recentCycles(found[row.dagId])), staleness.cell((found) => staleFields(row, found))));
    return [
      brokenFiles(data.broken),
      data.total ? table(HEADINGS, rows) : noPipelines(hasFilters(values) || values.stale),
      pager(data.total, data.offset, PAGE_SIZE, (offset) => change({ offset })),
    ];
  }

  const refresh = region(body, load, render, () => POLL_MS);
  return [h("div.toolbar", filters.element, checkbox("stale", "Stale fields only", values.stale, (stale) => change({ stale }))), staleness.element, recent.element, body];
}

function staleFields({ dagId, nodeCount, broken }, staleness) {
  if (!nodeCount) return null;
  const fields = broken ? undefined : staleness.stale[dagId];
  if (fields?.length) return h("a", { href: route("fields", dagId), title: fields.join(", "), "data-key": `stale ${dagId}` }, badge(count(fields.length, "field"), "stale"));
  return h("span.muted", staleness.neverComputed.includes(dagId) ? "not computed" : fields ? "none" : "unknown");
}

function cells(row, recent, stale) {
  const { dagId } = row;
  const backfill = mayBackfill(row) && h("a.button", { href: route("new", dagId), "aria-label": `Backfill ${dagId}`, "data-key": `backfill ${dagId}` }, "Backfill");
  return [
    [h("a.name", { href: route("graph", dagId), "data-key": dagId }, row.name), warningBadges(row), row.displayName && h("small", row.displayName)],
    typeBadge(row),
    row.projectId,
    row.owners.join(", "),
    row.priorities.join(", "),
    row.schedule ? [h("code.unbroken", row.schedule), h("small", `${row.frequency}, ${row.timezone}`)] : h("span.muted", "none"),
    recent,
    stale,
    h("span.toolbar.tight", backfill, actionMenu(row)),
  ];
}
