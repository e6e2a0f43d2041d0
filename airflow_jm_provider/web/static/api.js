// Calls to /jm/api/, and regions of the page that show their answers.
import { capitalise, failure, fill, h, loading, notice } from "./dom.js";

async function call(path, params, options) {
  const pairs = Object.entries(params).flatMap(([key, value]) => [value].flat().map((item) => [key, item]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
  const response = await fetch(`api/${[path].flat().map(encodeURIComponent).join("/")}?${query}`, options).catch(() => {
    throw new Error("Airflow cannot be reached. Check your connection, then try again.");
  });
  if (response.status === 401) throw new Error("Your login has expired. Reload the page to log in again.");
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const detail = typeof body?.detail === "string" ? body.detail : `Airflow answered HTTP ${response.status}. See the API server's log.`;
  throw Object.assign(new Error(capitalise(detail)), { status: response.status });
}

/** `path` is a route's name, or a list of its parts. Empty parameters are left out. */
export const get = (path, params = {}) => call(path, params);

/** A pipeline's details. If its file is broken, they are those of the last version that loaded. */
export const getPipeline = (dagId) => get(["pipelines", dagId], { broken: true });

export const post = (path, body, params = {}, headers = {}) =>
  call(path, params, {
    method: "POST",
    body: JSON.stringify(body ?? {}),
    headers: { "Content-Type": "application/json", "X-JM-Request": "1", ...headers },
  });

/**
 * Loads slow data, such as a warehouse's, without holding up the rest of a view. Returns {element, cell, refresh}.
 * `cell(render)` makes an element that shows `render(answer)` for each answer of `load`.
 * `element` shows any error. It must be on the page, or the polling stops.
 */
export function loadAside(load, every, then = () => {}) {
  const element = h("div");
  let [cells, answer] = [[]];
  const refresh = region(element, load, (data) => {
    answer = data;
    cells = cells.filter(([cell]) => cell.isConnected);
    for (const [cell, render] of cells) fill(cell, render(answer));
    return then(answer);
  }, () => every);
  fill(element);
  const cell = (render) => cells[cells.push([h("span", answer && render(answer)), render]) - 1][0];
  return { element, cell, refresh };
}

/**
 * Shows `render(await load())` in the element, and returns a function that does so again.
 * `every(answer)` returns the milliseconds until the next refresh, or 0 for none. Only the newest request's answer is shown.
 */
export function region(element, load, render, every = () => 0) {
  const outdated = h("div");
  let turn = 0;
  let shown;
  let wait = 0;
  let timer;
  async function refresh({ polled } = {}) {
    const ownTurn = ++turn;
    clearTimeout(timer);
    try {
      const asked = performance.now();
      const data = await load();
      if (ownTurn !== turn) return;
      // Slow answers are polled less often, so that an open page does not keep the server busy.
      wait = every(data) && Math.max(every(data), Math.min(60000, 5 * (performance.now() - asked)));
      outdated.remove();
      if (shown !== (shown = JSON.stringify(data)) || !polled) fill(element, render(data));
    } catch (error) {
      if (ownTurn !== turn) return;
      // When a poll fails, the old content stays, under a notice that it is out of date.
      if (polled && shown) {
        fill(outdated, notice(`This is not up to date. ${error.message}`, "error"));
        element.prepend(outdated);
      } else {
        shown = undefined;
        fill(element, failure(error, refresh));
      }
    }
    if (wait) timer = setTimeout(function again() {
      if (document.hidden) timer = setTimeout(again, wait);
      else if (element.isConnected) refresh({ polled: true });
    }, wait);
  }
  fill(element, loading());
  refresh();
  return refresh;
}
