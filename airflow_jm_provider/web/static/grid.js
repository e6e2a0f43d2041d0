// The grid of pipelines by business dates. The Tab key stops in it once, and a selection is a rectangle of cells.
import { warningBadges } from "./actions.js";
import { route } from "./address.js";
import { summariseDate } from "./cycles.js";
import { h, icon } from "./dom.js";
import { scope } from "./host.js";

const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], PageUp: [-10, 0], PageDown: [10, 0], Home: [0, -Infinity], End: [0, Infinity] };
const clamp = (n, size) => Math.max(0, Math.min(size - 1, n));
const shortName = (day, part) => new Date(day).toLocaleString("en", { [part]: "short", timeZone: "UTC" });

/**
 * `selection()` returns {targets, from, to} or null, and the grid calls `select` with each new one.
 * Returns {element, paint, reveal, focus}: `paint` marks the selected cells, and `reveal` scrolls to them.
 */
export function grid({ dates, rows }, selection, select) {
  const cells = rows.map((row, y) => dates.map((day, x) => Object.assign(cell(row, day), { place: [y, x] })));
  const isSelected = ({ place: [y, x] }, chosen) => Boolean(chosen?.targets.includes(rows[y].dagId)) && chosen.from <= dates[x] && dates[x] <= chosen.to;
  let anchor;
  let stop;

  function paint() {
    const [all, chosen] = [cells.flat(), selection()];
    for (const each of all) each.ariaSelected = String(isSelected(each, chosen));
    if (!anchor || !isSelected(anchor, chosen)) anchor = all.find((each) => isSelected(each, chosen)) ?? anchor ?? all[0];
    setTabStop(stop && isSelected(stop, chosen) ? stop : anchor);
  }
  function setTabStop(next) {
    if (stop) stop.tabIndex = -1;
    (stop = next).tabIndex = 0;
  }
  function rectangle(end) {
    const [[top, bottom], [left, right]] = [0, 1].map((axis) => [anchor.place[axis], end.place[axis]].sort((a, b) => a - b));
    return { targets: rows.slice(top, bottom + 1).map((row) => row.dagId), from: dates[left], to: dates[right] };
  }
  function selectUpTo(end, extend) {
    if (!extend) anchor = end;
    setTabStop(end);
    end.focus();
    select(rectangle(end));
  }

  const cellOf = (event) => event.target.closest("td");
  let dragging = false;
  const body = h(
    "tbody",
    {
      onmousedown: (event) => {
        if (event.button || !cellOf(event)) return;
        event.preventDefault();
        dragging = true;
        addEventListener("mouseup", () => (dragging = false), { once: true });
        selectUpTo(cellOf(event), event.shiftKey && selection());
      },
      onmouseover: (event) => dragging && event.buttons && cellOf(event) && cellOf(event) !== stop && selectUpTo(cellOf(event), true),
      onkeydown: (event) => {
        const [here, move] = [cellOf(event), MOVES[event.key]];
        if (!here || event.altKey || event.metaKey) return;
        if (move) selectUpTo(cells[clamp(here.place[0] + move[0], rows.length)][clamp(here.place[1] + move[1], dates.length)], event.shiftKey);
        else if (["Enter", " "].includes(event.key)) selectUpTo(here);
        else if (event.key === "Escape") select(null);
        else return;
        event.preventDefault();
      },
    },
    rows.map((row, y) => h(`tr.${row.dagId === scope ? "own" : ""}`, h("th", { scope: "row" }, name(row)), cells[y])),
  );
  const dense = dates.length > 14;
  const column = (day, x) => {
    const above = dense ? (!x || day.endsWith("-01")) && shortName(day, "month") : shortName(day, "weekday");
    return h("th", { scope: "col", title: day, "aria-label": day }, h("small", above), day.slice(dense ? 8 : 5));
  };
  const head = h("thead", h("tr", h("th", { scope: "col" }, "Pipeline"), dates.map(column)));
  const table = h(`table.grid.${dense ? "dense" : ""}`, { role: "grid", "aria-label": "Pipelines by business date", "aria-multiselectable": "true" }, head, body);
  const reveal = () => stop.ariaSelected === "true" && stop.scrollIntoView({ block: "nearest", inline: "nearest" });
  paint();
  return { element: h("div.scroll", { "data-key": "grid", "data-scrolls": true }, table), paint, reveal, focus: () => stop.focus() };
}

function name(row) {
  const { dagId, displayName, relation } = row;
  const link = h("a.name", { href: route("graph", dagId), title: displayName, tabindex: "-1" }, dagId);
  return [link, warningBadges(row), relation && h("span.muted", ` ${relation}`)];
}

function cell({ dagId, cells, broken }, day) {
  const { state, text, share } = summariseDate(cells[day], broken);
  const label = `${dagId} ${day}: ${text}`;
  return h("td", { tabindex: "-1", title: label, "aria-label": label, "data-key": `${dagId} ${day}` }, h("span.tile", { "data-state": state }, icon(), share && h("small", share)));
}
