// Calls to /jm/api/, and regions of the page that show their answers.
import { failure, fill, loading } from "./dom.js";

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
  throw new Error(detail.replace(/^[a-z]/, (letter) => letter.toUpperCase()));
}

export const get = (path, params = {}) => call(path, params);

export const post = (path, body, params = {}, headers = {}) =>
  call(path, params, {
    method: "POST",
    body: JSON.stringify(body ?? {}),
    headers: { "Content-Type": "application/json", "X-JM-Request": "1", ...headers },
  });

/**
 * Shows `render(await load())` in the element, and returns a function that does so again.
 * `every` gives the milliseconds until the next refresh, if there is to be one. An answer that was overtaken is dropped.
 */
export function region(element, load, render, every = () => 0) {
  let turn = 0;
  let shown;
  let wait = 0;
  let timer;
  async function refresh() {
    const mine = ++turn;
    clearTimeout(timer);
    try {
      const data = await load();
      if (mine !== turn) return;
      wait = every(data);
      if (shown !== (shown = JSON.stringify(data)) || !wait) fill(element, render(data));
    } catch (error) {
      if (mine !== turn) return;
      shown = undefined;
      fill(element, failure(error, refresh));
    }
    if (wait) timer = setTimeout(function again() {
      if (document.hidden) timer = setTimeout(again, wait);
      else if (element.isConnected) refresh();
    }, wait);
  }
  fill(element, loading());
  refresh();
  return refresh;
}
