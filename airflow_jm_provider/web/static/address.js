// The current view is kept after the `#` of Airflow's own address, so that reload, Back and a copied address all work.

const host = window.parent;
let shown = host.location.hash;
let previous = null;
let visit = 0;
let listeners = {};

/** The address of a view: route("graph", dagId), or with its settings, route("new", dagId, {from, to}) */
export function route(...parts) {
  const values = parts.at(-1)?.constructor === Object ? parts.pop() : {};
  const pairs = Object.entries(values).filter(([, value]) => value !== undefined && value !== null && String(value));
  const query = String(new URLSearchParams(pairs)).replaceAll("%2C", ",").replaceAll("%3A", ":");
  return `#/${parts.map(encodeURIComponent).join("/")}${query && `?${query}`}`;
}

/** The current address as its path `parts` and its `query`. */
export function current() {
  const { pathname, searchParams } = new URL(`view:/${shown.replace(/^#\/*/, "")}`);
  // decodeURIComponent would throw on an address that was cut in the middle of an escape.
  const parts = pathname.split("/").slice(1).map((part) => new URLSearchParams(`part=${part}`).get("part"));
  return { parts, query: searchParams };
}

function write(hash, method) {
  shown = hash;
  host.history[method](host.history.state, "", host.location.pathname + host.location.search + hash);
  syncFrameAddress();
}

/** Airflow copies the frame's address over its own each time the frame loads, so the two must stay equal. */
const syncFrameAddress = () => history.replaceState(history.state, "", location.pathname + location.search + shown);
syncFrameAddress();

function open() {
  visit++;
  listeners.opened();
}

/** The address of the view before this one, or null if the user came from outside this page. */
export const cameFrom = () => previous;

/** Opens the view at this address, as a new entry in the browser's history. */
export function go(hash) {
  if (hash !== shown) {
    previous = shown || route("");
    write(hash, "pushState");
  }
  open();
}

/**
 * Returns [values, change]. The values come from the address, each with the type of its default.
 * `change` writes new values to the address. It adds no entry to the history, and does not open the view again.
 */
export function settings(defaults) {
  const [{ parts, query }, ownVisit] = [current(), visit];
  const read = (text, fallback) => {
    if (Array.isArray(fallback)) return text.split(",").filter(Boolean);
    if (typeof fallback === "number") return /^\d{1,9}$/.test(text) ? Number(text) : fallback;
    return typeof fallback === "boolean" ? text === "true" : text;
  };
  const values = Object.fromEntries(Object.entries(defaults).map(([key, fallback]) => [key, query.has(key) ? read(query.get(key), fallback) : fallback]));
  function change(changes) {
    Object.assign(values, changes);
    if (ownVisit !== visit) return;
    write(route(...parts, Object.fromEntries(Object.entries(values).filter(([key, value]) => String(value) !== String(defaults[key])))), "replaceState");
    listeners.changed();
  }
  return [values, change];
}

/** Calls `opened` now and whenever the user goes to another view. Calls `changed` when a view's settings change. */
export function watchAddress(opened, changed) {
  listeners = { opened, changed };
  const gone = new AbortController();
  const onNavigation = () => {
    if (host.location.hash === shown || (host !== window && !host.location.pathname.includes("/plugin/jm"))) return;
    [shown, previous] = [host.location.hash, null];
    syncFrameAddress();
    open();
  };
  host.addEventListener("popstate", onNavigation, { signal: gone.signal });
  // Airflow's own links, such as the one to this page, change the address without a popstate.
  host.navigation?.addEventListener("currententrychange", onNavigation, { signal: gone.signal });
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
