// The first view: which dates are wrong, why, and the way to mend them.
import { settings } from "./address.js";
import { get, region } from "./api.js";
import { brokenFiles } from "./broken.js";
import { rootCauses, selectionPanel } from "./causes.js";
import { STATES, WRONG } from "./cycles.js";
import { addDays, button, checkbox, count, DAY_MS, debounce, empty, fill, h, notice, pager, stateTotal } from "./dom.js";
import { filterBar, FILTERS, hasFilters, noPipelines, PAGE_SIZE } from "./filters.js";
import { grid } from "./grid.js";
import { scope } from "./host.js";
import { repairLink } from "./repair.js";

export function statusView() {
  const [values, remember] = settings({ ...FILTERS, wrong: false, from: "", to: "", offset: 0, select: [], on: "" });
  const [body, totals, chosen, roots] = [h("div.fullheight"), h("div.toolbar.totals"), h("div"), h("div")];
  const change = (changes) => refresh(remember({ offset: 0, ...changes }));
  const filters = filterBar(values, change);
  const range = dateRange(values, change);
  let [shown, refreshSelection] = [];

  const selection = () => {
    const [from, to = from] = values.on.split("..");
    return values.select.length && from ? { targets: values.select, from, to } : null;
  };
  function select(what) {
    remember({ select: what?.targets ?? [], on: what ? [...new Set([what.from, what.to])].join("..") : "" });
    shown?.paint();
    if (what) shown?.reveal();
    fill(chosen); // the old panel's buttons would act on the old selection
    showSelectionSoon();
  }
  const clear = () => {
    select(null);
    shown?.focus();
  };
  const mended = () => [refresh, refreshSelection].forEach((each) => each?.());
  function showSelection() {
    const panel = selection() && selectionPanel(selection(), clear, mended);
    refreshSelection = panel?.refresh;
    fill(chosen, panel?.element);
    chosen.parentElement?.scrollTo(0, 0);
  }
  const showSelectionSoon = debounce(showSelection, 80);

  function render(data) {
    const { from, to, counts, wrong } = data;
    filters.offer(data);
    range.show(from, to);
    const everything = !scope && !hasFilters(values);
    fill(
      totals,
      STATES.filter((state) => counts[state]).map((state) => stateTotal(state, `${counts[state].toLocaleString("en")} ${state}`)),
      h("span.grow"),
      wrong.length > 0 && repairLink({ targets: everything ? [] : wrong, from, to }, "Repair all", { class: "button primary", "data-key": "repair all" }),
    );
    fill(roots, rootCauses(data, select, mended));
    if (!shown && selection()) requestAnimationFrame(() => shown?.reveal());
    shown = data.rows.length && data.dates.length ? grid(data, selection, select) : null;
    return [
      h("div.notices", { "data-key": "notices", "data-scrolls": true }, brokenFiles(data.broken, Boolean(scope)), data.errors.map((text) => notice(text)), unresolvedLinks(data.unresolved)),
      shown?.element ?? noRows(values, data),
      pager(data.total, data.offset, PAGE_SIZE, (offset) => change({ offset })),
    ];
  }

  let answered;
  async function load() {
    const asked = { ...values, select: null, on: null, around: scope, limit: PAGE_SIZE };
    try {
      const data = await get("grid", asked);
      answered = JSON.stringify(asked);
      return data;
    } catch (error) {
      // The counts and causes on the page belong to the previous filter, so they are removed.
      if (answered !== JSON.stringify(asked)) [totals, roots].forEach((part) => fill(part));
      throw error;
    }
  }
  const refresh = region(body, load, render, ({ counts }) => (counts.running || counts.waiting ? 5000 : 15000));
  showSelection();
  const tools = !scope && [filters.element, checkbox("wrong", "Problems only", values.wrong, (wrong) => change({ wrong })), h("span.grow")];
  return h(
    "div.fullheight.status",
    h("div.toolbar", tools, range.element),
    h("div.split", h("div.fullheight.grow", totals, body), h("aside.causes", { "aria-label": "Causes" }, chosen, roots)),
  );
}

function noRows(values, { broken, counts }) {
  if (scope) return !broken.length && empty("This DAG has no business dates", "It has no time schedule.");
  if (values.wrong && Object.keys(counts).length && !WRONG.some((state) => counts[state])) return empty("No problems", "No pipeline here has a failed, blocked, missing or stale cycle.");
  return noPipelines(hasFilters(values) || values.wrong);
}

function dateRange(values, change) {
  const set = () => from.value && to.value && from.checkValidity() && to.checkValidity() && change({ from: from.value, to: to.value });
  const [from, to] = [["from", "First"], ["to", "Last"]].map(([key, which]) =>
    h("input", { type: "date", min: "1970-01-01", value: values[key], "aria-label": `${which} business date`, onchange: set }),
  );
  const step = (direction) => () => {
    if (!from.value || !to.value) return;
    const days = direction * ((Date.parse(to.value) - Date.parse(from.value)) / DAY_MS + 1);
    set(([from.value, to.value] = [addDays(from.value, days), addDays(to.value, days)]));
  };
  const latest = button("Latest", () => change({ from: "", to: "" }), { title: "The last 7 business dates" });
  return {
    element: h("span.toolbar.range", button("‹", step(-1), { "aria-label": "Earlier dates" }), from, to, button("›", step(1), { "aria-label": "Later dates" }), latest),
    show(...days) {
      [from, to].forEach((input, n) => input === document.activeElement || (input.value = days[n]));
    },
  };
}

/** A notice of the links between DAGs that cannot be followed, which the states therefore ignore. */
function unresolvedLinks(links) {
  const summary = h("summary", { "data-key": "unresolved summary" }, `${count(links.length, "link")} cannot be followed`);
  return links.length > 0 && h("details.notice", { "data-key": "unresolved" }, summary, links.map(({ message }) => h("div", message.replaceAll("`", ""))));
}
