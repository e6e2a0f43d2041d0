// Where the user is: the part of Airflow's own address after `#`, so that reload, Back and a copied address all work.

const host = window.parent;
let shown = host.location.hash;
let left = null;
let visit = 0;
let listeners = {};

/** The address of a view: route("graph", dagId), or with its settings, route("new", dagId, {from, to}) */
export function route(...parts) {
  const values = parts.at(-1)?.constructor === Object ? parts.pop() : {};
  const pairs = Object.entries(values).filter(([, value]) => value !== undefined && value !== null && String(value));
  const query = String(new URLSearchParams(pairs)).replaceAll("%2C", ",").replaceAll("%3A", ":");
  return `#/${parts.map(encodeURIComponent).join("/")}${query && `?${query}`}`;
}

export function current() {
  const { pathname, searchParams } = new URL(`view:/${shown.replace(/^#\/*/, "")}`);
  // Unlike decodeURIComponent, this bears an address that was cut short.
  const parts = pathname.split("/").slice(1).map((part) => new URLSearchParams(`part=${part}`).get("part"));
  return { parts, query: searchParams };
}

function write(hash, method) {
  shown = hash;
  host.history[method](host.history.state, "", host.location.pathname + host.location.search + hash);
  mirror();
}

/** Whenever the frame has loaded, Airflow copies its address over its own. */
const mirror = () => history.replaceState(history.state, "", location.pathname + location.search + shown);
mirror();

function open() {
  visit++;
  listeners.opened();
}

/** The address that the user left for this view, if that was on this page. */
export const cameFrom = () => left;

export function go(hash) {
  if (hash !== shown) {
    left = shown || route("");
    write(hash, "pushState");
  }
  open();
}

/**
 * A view's settings, read from the address with the types of their defaults, and a function that changes some.
 * A change is no step for Back, and does not open the view again.
 */
export function settings(defaults) {
  const [{ parts, query }, mine] = [current(), visit];
  const read = (text, fallback) => {
    if (Array.isArray(fallback)) return text.split(",").filter(Boolean);
    if (typeof fallback === "number") return /^\d{1,9}$/.test(text) ? Number(text) : fallback;
    return typeof fallback === "boolean" ? text === "true" : text;
  };
  const values = Object.fromEntries(Object.entries(defaults).map(([key, fallback]) => [key, query.has(key) ? read(query.get(key), fallback) : fallback]));
  function change(changes) {
    Object.assign(values, changes);
    if (mine !== visit) return;
    write(route(...parts, Object.fromEntries(Object.entries(values).filter(([key, value]) => String(value) !== String(defaults[key])))), "replaceState");
    listeners.changed();
  }
  return [values, change];
}

/** Calls `opened` now and for each other view that the user goes to, and `changed` when a view's settings change. */
export function follow(opened, changed) {
  listeners = { opened, changed };
  const gone = new AbortController();
  const moved = () => {
    if (host.location.hash === shown || (host !== window && !host.location.pathname.includes("/plugin/jm"))) return;
    [shown, left] = [host.location.hash, null];
    mirror();
    open();
  };
  host.addEventListener("popstate", moved, { signal: gone.signal });
  // Airflow's own links, such as the one to this page, change the address without a popstate.
  host.navigation?.addEventListener("currententrychange", moved, { signal: gone.signal });
  addEventListener("pagehide", (event) => event.persisted || gone.abort());
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
  shown = host.location.hash;
  open();
}
