import { get } from "./api.js";
import { backfillDetail, backfillList } from "./backfills.js";
import { empty, failure, fill, h } from "./dom.js";
import { fieldsView } from "./fields.js";
import { formView } from "./form.js";
import { graphView } from "./graph.js";
import { followTheme, route, scope, session } from "./host.js";
import { listView } from "./list.js";
import { waitingView } from "./waiting.js";

const VIEWS = {
  "": () => (scope ? graphView(scope) : listView()),
  graph: graphView,
  fields: fieldsView,
  new: formView,
  backfills: (id) => (id ? backfillDetail(id) : backfillList()),
  instances: backfillList,
  waiting: waitingView,
};

function tabs(own) {
  const shared = [["Backfills", ["backfills"], "instances"], ["Waiting now", ["waiting"]]];
  if (!scope) return [["Pipelines", [""], "graph", "fields", "new"], ...shared];
  const ofTable = own?.table ? [["Fields", ["fields", scope]]] : [];
  return [["Graph", [""], "graph"], ...ofTable, ["New backfill", ["new", scope]], ...shared];
}

function show(own) {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, argument] = path.split("/").map(decodeURIComponent);
  const links = tabs(own).map(([label, parts, ...also]) =>
    h("a", { href: route(...parts), "data-key": label, "aria-current": [parts[0], ...also].includes(name) && "page" }, label),
  );
  fill(document.getElementById("tabs"), links);
  document.querySelector("dialog")?.close();
  const view = Object.hasOwn(VIEWS, name) ? VIEWS[name] : () => empty("There is no such view", "Choose one above.");
  fill(document.getElementById("view"), view(argument, new URLSearchParams(query)));
}

async function start() {
  try {
    Object.assign(session, await get("session"));
    const own = scope && (await get(["pipelines", scope]).catch(() => null));
    addEventListener("hashchange", () => {
      show(own);
      if (document.activeElement === document.body) document.getElementById("view").focus();
    });
    show(own);
  } catch (error) {
    fill(document.getElementById("view"), failure(error, start));
  }
}

followTheme();
start();
