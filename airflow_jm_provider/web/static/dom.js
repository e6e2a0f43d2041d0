// Building blocks. Text only ever enters the page as text nodes.

const SVG = new Set(["svg", "path", "defs", "marker"]);

/** Makes an element, as in h("button.primary", {onclick}, "Start"). Empty attributes and children are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (attributes?.constructor !== Object) {
    children.unshift(attributes);
  } else {
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(element.style, value);
      else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Replaces an element's content. A new element with an old one's data-key is opened, scrolled and focused as that one was. */
export function fill(element, ...children) {
  const kept = (selector, read) => [...element.querySelectorAll(`${selector}[data-key]`)].map((old) => [old.dataset.key, read(old)]);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const states = [
    ...kept("details", ({ open }) => (now) => (now.open = open)),
    ...kept("[data-scrolls]", ({ scrollLeft, scrollTop }) => (now) => now.scrollTo(scrollLeft, scrollTop)),
    ...kept(":popover-open", () => (now) => now.showPopover()),
    ...(focused ? [[focused, (now) => now.focus({ preventScroll: true })]] : []),
  ];
  element.replaceChildren(...nodes(children));
  for (const [key, restore] of states) {
    const now = element.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (now) restore(now);
  }
}

/** A message from the server, with the names in backticks shown as code. */
export const prose = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", part) : part));

export const loading = () => h("p.state", { role: "status" }, "Loading…");
export const empty = (title, advice) => h("div.state", h("strong", title), h("p", prose(advice)));
export const notice = (text, kind = "warning", role = kind === "error" ? "alert" : "note") => h(`div.notice.${kind}`, { role }, prose(text));
export const notes = (texts) => texts.length > 0 && notice(texts.join("\n"));
export const failure = (error, retry) =>
  h("div.notice.error", { role: "alert" }, h("span", prose(error.message)), retry && button("Try again", retry));

export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);
export const badge = (text, state = text) => h("span.badge", { "data-state": state }, text);
/** The sign of the nearest `data-state`, so that no state is told by colour alone. */
export const icon = () => h("span.icon");
export const stateTotal = (state, text) => h("span.total", h("span.tile", { "data-state": state }, icon()), text);
export const legend = (pairs) => h("p.legend", pairs.map(([state, text]) => stateTotal(state, text)));
export const labelled = (text, control) => h("label.labelled", h("span", text), control);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const capitalise = (text) => text.replace(/^[a-z]/, (letter) => letter.toUpperCase());
export const toggleIn = (names, name, on) => [...names.filter((other) => other !== name), ...(on ? [name] : [])];
/** "a, b, c and 4 more" */
export const shortList = (names, most = 3) => (names.length > most + 1 ? `${names.slice(0, most).join(", ")} and ${names.length - most} more` : names.join(", "));

/** A business time in the pipeline's zone, as the server wrote it. The browser's zone could turn it into another date. */
export const businessTime = (iso, hourly = !iso.includes("T00:00")) => iso.slice(0, hourly ? 16 : 10).replace("T", " ");
export function dateSpan(from, to) {
  const [first, last] = [from, to].map((bound) => businessTime(bound, true));
  return first === last ? first : `${first} to ${last.replace(`${first.slice(0, 10)} `, "")}`;
}
/** "45 s", "12 min", "2 h 5 min" or "3 days 4 h" */
export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.round(minutes / 60);
  const [large, small, unit] = hours < 48 ? [`${Math.floor(minutes / 60)} h`, minutes % 60, "min"] : [`${Math.floor(hours / 24)} days`, hours % 24, "h"];
  return small ? `${large} ${small} ${unit}` : large;
}
export const DAY_MS = 86400000;
export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
export const localTime = (iso) => new Date(iso).toLocaleString("sv").slice(0, 16);

export function select(options, value, onchange, attributes = {}) {
  const items = options.map(([key, text]) => h("option", { selected: String(key) === String(value) }, text));
  items.forEach((item, n) => (item.value = options[n][0]));
  return h("select", { ...attributes, onchange: (event) => onchange(event.target.value) }, items);
}

export function checkbox(key, label, checked, onchange, { disabled, note, type = "checkbox", name } = {}) {
  const input = h("input", { type, name, checked, disabled, "data-key": key, onchange: () => onchange(input.checked) });
  return h("label.check", input, h("span", label), note && h("small", note));
}

export function table(headings, rows) {
  const head = h("thead", h("tr", headings.map((text) => h("th", { scope: "col" }, text))));
  return h("div.scroll", h("table", head, h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));
}

/** A list of [name, value] pairs, without those that have no value. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", known.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** Previous and Next, which call `go` with the new offset. */
export function pager(total, offset, size, go) {
  if (total <= size) return null;
  return h(
    "div.toolbar.end",
    h("span.muted", `${offset + 1}–${Math.min(total, offset + size)} of ${total.toLocaleString("en")}`),
    button("Previous", () => go(Math.max(0, offset - size)), { disabled: !offset, "data-key": "previous" }),
    button("Next", () => go(offset + size), { disabled: offset + size >= total, "data-key": "next" }),
  );
}

export function dialog(title, ...content) {
  const close = () => box.close();
  const box = h(
    "dialog",
    { "aria-label": title, onclose: () => box.remove(), onclick: (event) => event.target === box && close() },
    h("div.sheet", h("header", h("h2", title), button("Close", close)), content),
  );
  document.body.append(box);
  box.showModal();
  return box;
}

/** Returns a function that calls `action` once the calls to it have paused. */
export function debounce(action, milliseconds = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
