// Calls to /jm/api/, and regions of the page that show their answers.
import { capitalised, failure, fill, h, loading, notice } from "./dom.js";

async function call(path, params, options) {
  const pairs = Object.entries(params).flatMap(([key, value]) => [value].flat().map((item) => [key, item]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
  const response = await fetch(`api/${[path].flat().map(encodeURIComponent).join("/")}?${query}`, options).catch(() => {
    throw new Error("Airflow cannot be reached. Check your connection, then try again.");
  });
  if (response.status === 401) throw new Error("Your login has expired. Reload the page to log in again.");
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const detail = typeof body?.detail === "string" ? body.detail : `Airflow answered HTTP ${response.status}; see its log.`;
  throw Object.assign(new Error(capitalised(detail)), { status: response.status });
}

export const get = (path, params = {}) => call(path, params);

/** If its file is broken, as it last loaded. */
export const getPipeline = (dagId) => get(["pipelines", dagId], { broken: true });

export const post = (path, body, params = {}, headers = {}) =>
  call(path, params, {
    method: "POST",
    body: JSON.stringify(body ?? {}),
    headers: { "Content-Type": "application/json", "X-JM-Request": "1", ...headers },
  });

/**
 * What a view shows only once it has come, since it may wait for a warehouse. `cell(render)` is an element that holds
 * `render(answer)` for each answer of `load`, and `element`, which must be on the page, holds the failures.
 */
export function aside(load, every, then = () => {}) {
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
 * `every` gives the milliseconds until the next refresh, if there is to be one. An answer that was overtaken is dropped.
 */
export function region(element, load, render, every = () => 0) {
  const outdated = h("div");
  let turn = 0;
  let shown;
  let wait = 0;
  let timer;
  async function refresh({ polled } = {}) {
    const mine = ++turn;
    clearTimeout(timer);
    try {
      const asked = performance.now();
      const data = await load();
      if (mine !== turn) return;
      // Where answers are slow to make, an open page must not keep the server busy.
      wait = every(data) && Math.max(every(data), Math.min(60000, 5 * (performance.now() - asked)));
      outdated.remove();
      if (shown !== (shown = JSON.stringify(data)) || !polled) fill(element, render(data));
    } catch (error) {
      if (mine !== turn) return;
      // One poll that fails leaves what the user is reading, and says that it is no longer current.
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
