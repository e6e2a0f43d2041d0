// The Deadlines view: what will be ready in time, and beside it the detail of the selected deadline.
import { settings } from "./address.js";
import { get, region } from "./api.js";
import { deadlineDetail } from "./deadline-detail.js";
import { causeLink, causeRepairLink, causeText, clockOf, secondsBetween, slackText, standingOf, STANDINGS } from "./deadline.js";
import { addDays, button, debounce, empty, fill, h, icon, localTime, notice, pager, stateTotal } from "./dom.js";
import { PAGE_SIZE } from "./filters.js";
import { scope } from "./host.js";

const POLL_MS = 15000;
const RANKS = Object.keys(STANDINGS);
const MOVES = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

const keyOf = ({ dagId, fireTime }) => `${dagId} ${Date.parse(fireTime)}`;

/** Within one standing, the next deadline comes first, or of those that are done, the latest. */
const gravestFirst = (a, b) => RANKS.indexOf(standingOf(a)) - RANKS.indexOf(standingOf(b)) || (a.done ? 1 : -1) * secondsBetween(a.deadline, b.deadline);

export function deadlinesView() {
  const [values, remember] = settings({ q: "", date: "", select: "", fire: "" });
  const [body, totals, detail] = [h("div.fullheight"), h("div.toolbar.grow", { role: "status" }), h("section.card.deadline-detail", { "aria-label": "Selected deadline", "data-key": "detail", "data-scrolls": true })];
  const days = dayPicker(values.date, changeDate);
  let [answer, shown, selected] = [null, [], null];

  function select(row) {
    if (selected && keyOf(row) === keyOf(selected)) return;
    selected = row;
    for (const item of body.querySelectorAll(".deadline")) markSelected(item, item.dataset.row === keyOf(row));
    requestAnimationFrame(() => body.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }));
    showDetailSoon();
  }
  const showDetailSoon = debounce(() => fill(detail, selected && deadlineDetail(selected, values.date, POLL_MS)), 80);
  function choose(row) {
    remember({ select: row.dagId, fire: row.fireTime });
    select(row);
    body.querySelector("[aria-current]").focus();
  }
  function onkeydown(event) {
    if (!(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const position = shown.findIndex((row) => keyOf(row) === keyOf(selected)) + MOVES[event.key];
    choose(shown[Math.max(0, Math.min(shown.length - 1, position))]);
  }

  /** The deadline that the address names, or else the one already selected, or else the gravest. */
  function rowToSelect(rows) {
    const named = rows.filter((row) => row.dagId === values.select);
    const find = (among, wanted) => wanted && among.find((row) => keyOf(row) === keyOf(wanted));
    return find(named, { dagId: values.select, fireTime: values.fire }) ?? named[0] ?? find(rows, selected) ?? rows[0];
  }

  function render(data) {
    const { now, deadlines, errors } = (answer = data);
    const rows = deadlines.filter((row) => matches(row, values.q)).sort(gravestFirst);
    const counts = Map.groupBy(rows, standingOf);
    fill(totals, RANKS.filter((standing) => counts.has(standing)).map((standing) => stateTotal(standing, `${counts.get(standing).length.toLocaleString("en")} ${STANDINGS[standing]}`)));
    if (!values.date && deadlines.length) days.setToday(clockOf(deadlines[0].deadline).date(now));
    const notices = h("div.notices", errors.map((text) => notice(text)));
    if (!rows.length) {
      selected = null;
      return [notices, deadlines.length ? empty("Nothing matches", "Change the search.") : noDeadlines(values.date)];
    }
    const chosen = rowToSelect(rows);
    const offset = rows.indexOf(chosen) - (rows.indexOf(chosen) % PAGE_SIZE);
    shown = rows.slice(offset, offset + PAGE_SIZE);
    select(chosen);
    const items = shown.map((row) => markSelected(listItem(row, now, choose), row === chosen));
    const list = h("ul.scroll", { "aria-label": "Deadlines", "data-key": "deadlines", "data-scrolls": true, onkeydown }, items);
    const turnTo = (first) => redraw({ select: rows[first].dagId, fire: rows[first].fireTime });
    return [notices, h("div.split", deadlines.length > 1 && h("div.deadline-list", list, pager(rows.length, offset, PAGE_SIZE, turnTo)), detail)];
  }

  function redraw(changes) {
    remember(changes);
    if (answer) fill(body, render(answer));
  }
  function changeDate(date) {
    [answer, selected] = [null, null];
    refresh(remember({ date, fire: "" }));
  }
  const refresh = region(body, () => get("deadlines", { date: values.date }).then(scope ? ofThisDag : (all) => all), render, () => POLL_MS);
  const search = h("input.search", { type: "search", value: values.q, placeholder: "Search names, owners", "aria-label": "Search", oninput: () => redraw({ q: search.value }) });
  return h("div.fullheight.deadlines", h("div.toolbar", totals, !scope && search, days.element), body);
}

/** For a DAG's own tab: its own deadlines, and those that it puts at risk. */
function ofThisDag({ now, deadlines, causes, errors }) {
  const own = new Set(causes.filter((cause) => cause.dagId === scope).map((cause) => cause.id));
  const isRelated = (row) => row.dagId === scope || row.causeIds.some((id) => own.has(id));
  return { now, deadlines: deadlines.filter(isRelated), errors: errors.filter((text) => text.includes(`\`${scope}\``)) };
}

function matches({ dagId, owners, cause }, search) {
  const text = [dagId, ...owners, cause?.dagId].join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/** Only the selected item is a stop of the Tab key. The arrow keys reach the others. */
function markSelected(item, isSelected) {
  item.querySelector(".name").ariaCurrent = isSelected ? "true" : null;
  for (const control of item.querySelectorAll("button, a")) control.tabIndex = isSelected ? 0 : -1;
  return item;
}

function listItem(row, now, choose) {
  const { dagId, deadline, done, cause } = row;
  const [standing, key, clock] = [standingOf(row), keyOf(row), clockOf(deadline, now)];
  const name = h("button.name", { type: "button", title: dagId, "data-key": key, "aria-label": `${dagId}, due ${clock.time(deadline)}: ${STANDINGS[standing]}` }, dagId);
  return h(
    "li.deadline",
    { "data-row": key, "data-state": standing, onclick: (event) => event.target.closest("a") || choose(row) },
    h("span.tile", { "data-state": standing, title: STANDINGS[standing] }, icon()),
    h("div.line", name, h("span.grow"), clock.zone && h("small", clock.zone), h("time", { datetime: deadline }, clock.time(deadline))),
    h("p", outlook(row, clock)),
    cause && !(done && cause.dagId === dagId) && h("div.line.buttons", h("span.grow", causeText(cause)), causeLink(cause, key), !done && causeRepairLink(cause, key)),
  );
}

/** "Expected 08:40, 40 min late" */
function outlook({ done, deadline, estimate, estimateIfMended, mendBy }, clock) {
  const end = estimate ?? estimateIfMended;
  if (!end) return "No estimate";
  const slack = secondsBetween(end, deadline);
  if (!estimate) return [h("strong.slack", "Stuck."), mendBy ? ` Mend it by ${clock.time(mendBy)}` : ` At best ${clock.time(end)}, ${slackText(slack)}`];
  return [`${done ? "Done" : "Expected"} ${clock.time(end)}, `, h(slack < 0 ? "strong.slack" : "span", slackText(slack))];
}

/**
 * An empty date is today, which also lists the coming night and what is still open from yesterday.
 * Today is the browser's date until `setToday` gives that of the pipelines' zone.
 */
function dayPicker(date, change) {
  let today = localTime(Date.now()).slice(0, 10);
  const dateOf = (day) => (day === today ? "" : day);
  const input = h("input", { type: "date", min: "1970-01-01", value: date || today, "aria-label": "Day of the deadlines", onchange: () => input.value && input.checkValidity() && change(dateOf(input.value)) });
  function show(day) {
    input.value = day;
    change(dateOf(day));
  }
  const step = (days) => () => show(addDays(input.value || today, days));
  function setToday(day) {
    today = day;
    if (input !== document.activeElement) input.value = day;
  }
  const element = h("span.toolbar.range", button("‹", step(-1), { "aria-label": "The day before" }), input, button("›", step(1), { "aria-label": "The day after" }), button("Today", () => show(today)));
  return { element, setToday };
}

function noDeadlines(date) {
  const day = date ? `on ${date}` : "today";
  const example = (title, code) => h("div", h("small", title), h("pre", code));
  return [
    empty(scope ? `This DAG has no deadline ${day}, and puts none at risk` : `No deadlines ${day}`, "Say when a pipeline must be done. This view then shows when it will be, and which upstream to mend if it will be late."),
    h("div.examples", example("In a pipeline or a table", 'spec:\n  deadline: "08:00"   # or 2h after it fires'), example("In a Python DAG", 'with DAG("report",\n         tags=["jm-deadline:08:00"]):')),
  ];
}
