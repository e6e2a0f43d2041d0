// Beside the grid: the selected cycles, and the root causes.
import { route } from "./address.js";
import { get, region } from "./api.js";
import { cycleLinks, cycleName, dagName, rootState, STATES, WRONG } from "./cycles.js";
import { badge, businessTime, button, capitalise, count, dateSpan, h, prose, shortList } from "./dom.js";
import { session } from "./host.js";
import { markButton, repairLink } from "./repair.js";

/** The card of the grid's selection. `clear` is called when the user closes it. */
export function selectionPanel(what, clear, mended) {
  const { element, refresh } = cycleDetails(what, mended);
  const header = h("header", h("h2", shortList(what.targets, 2), h("small", dateSpan(what.from, what.to))), button("✕", clear, { class: "quiet", "aria-label": "Clear the selection" }));
  return { element: h("section.card.selection", { "aria-label": "Selection" }, header, element), refresh };
}

/** The cycles of `what`, which is {targets, from, to}, with Repair, Mark and Backfill. `mended` is called after a mark. */
export function cycleDetails(what, mended) {
  const { targets, from, to } = what;
  const body = h("div", { "aria-live": "polite" });

  function render({ counts, cycles, total, loaded }) {
    const mendable = { ...what, targets: loaded };
    const wrong = WRONG.some((state) => counts[state]);
    const backfill = session.mayRun && targets.length === 1 && h("a.button", { href: route("new", targets[0], { from, to }), "data-key": "backfill" }, "Backfill…");
    return [
      !total && h("p.muted", "The schedule owes no cycle here, and none has run."),
      total > 1 && h("p.muted", STATES.filter((state) => counts[state]).map((state) => `${counts[state].toLocaleString("en")} ${state}`).join(", ")),
      total === 1 && cycle(cycles[0]),
      h("div.toolbar.buttons", wrong && [repairLink(mendable, "Repair", { class: "button primary", "data-key": "repair" }), markButton(mendable, mended, { "data-key": "mark" })], backfill),
      total > 1 && h("div.cycles", { "data-key": "cycles", "data-scrolls": true }, cycles.map((each) => cycle(each, [targets.length > 1 && `${each.dagId} `, h("span.unbroken", businessTime(each.businessTime, each.hourly))]))),
      total > cycles.length && h("small", `These are the ${cycles.length} gravest of ${total.toLocaleString("en")} cycles.`),
    ];
  }

  const refresh = region(body, () => get(["grid", "cycles"], { dag: targets, from, to }), render, () => 5000);
  return { element: body, refresh };
}

function cycle(each, label) {
  const { state, reason, cause, dagId, fireTime } = each;
  const elsewhere = cause && (cause.dagId !== dagId || cause.fireTime !== fireTime);
  return h(
    "div.cycle",
    h("div.line", badge(state), h("span.grow", label), cycleLinks(each, "cycle")),
    reason && h("p", prose(reason)),
    elsewhere && h("p", h("span.muted", "Root: "), cycleName(cause, rootState(cause.state), `${dagId} ${fireTime}`)),
  );
}

/** The card of root causes. `select` selects a root's cells in the grid. */
export function rootCauses({ roots, rootCount, counts }, select, mended) {
  const whyNone = WRONG.some((state) => counts[state]) ? "None is known." : Object.keys(counts).length ? "None. Every cycle here is ok or under way." : "None. There is no cycle here.";
  return h(
    "section.card",
    { "aria-label": "Root causes" },
    h("h2", "Root causes", rootCount > 0 && h("span.muted", ` ${rootCount.toLocaleString("en")}`)),
    rootCount ? roots.map((each) => root(each, select, mended)) : h("p.muted", whyNone),
    rootCount > roots.length && h("small", `These ${roots.length} hold up the most cycles. Filter the grid to see the others.`),
  );
}

function root(each, select, mended) {
  const { dagId, state, from, to, cycles, holds, note, repair } = each;
  const [key, own] = [`${dagId} ${state} ${from}`, { targets: [dagId], from, to }];
  const show = () => select({ ...own, from: from.slice(0, 10), to: to.slice(0, 10) });
  const about = `${dagName(dagId)} ${dateSpan(from, to)}`;
  return h(
    "article.cycle",
    { "aria-label": about },
    h("div.line", dagId ? button(dagId, show, { class: "name", "data-key": key }) : h("strong", dagName(dagId)), h("span.grow"), badge(rootState(state), state === "ok" ? "stale" : state)),
    h("small", [dateSpan(from, to), cycles > 1 && count(cycles, "cycle")].filter(Boolean).join(", ")),
    h("p", holds > 0 && h("strong", `Holds up ${count(holds, "cycle")}. `), note && prose(`${capitalise(note)}.`)),
    h(
      "div.line.buttons",
      repair.targets.length > 0 && repairLink(repair, "Repair", { "data-key": `repair ${key}`, "aria-label": `Repair ${about}` }),
      dagId && WRONG.includes(state) && markButton(own, mended, { "data-key": `mark ${key}`, "aria-label": `Mark ${about}` }),
      h("span.grow"),
      cycleLinks(each, "root"),
    ),
  );
}
