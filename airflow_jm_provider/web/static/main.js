// The entry point: the tabs, and the view that the address names.
import { current, route, watchAddress } from "./address.js";
import { get, getPipeline } from "./api.js";
import { backfillDetail, backfillList } from "./backfills.js";
import { deadlinesView } from "./deadlines.js";
import { empty, failure, fill, h } from "./dom.js";
import { fieldsView } from "./fields.js";
import { FILTERS } from "./filters.js";
import { formView } from "./form.js";
import { graphView } from "./graph.js";
import { followTheme, onController, scope, session } from "./host.js";
import { listView } from "./list.js";
import { repairView } from "./repair.js";
import { statusView } from "./status.js";
import { waitingView } from "./waiting.js";

const VIEWS = {
  "": () => (onController ? backfillList() : statusView()),
  deadlines: deadlinesView,
  repair: repairView,
  pipelines: listView,
  graph: graphView,
  fields: fieldsView,
  new: formView,
  backfills: (id) => (id ? backfillDetail(id) : backfillList()),
  instances: backfillList,
  waiting: waitingView,
};

/** The tabs to offer, each as its label, its address and the names of its views. `own` is the pipeline of a DAG's tab. */
function tabs(own, query) {
  const [backfills, waiting] = [["Backfills", route("backfills"), "backfills", "instances"], ["Waiting now", route("waiting"), "waiting"]];
  if (onController) return [[...backfills, ""]];
  const filters = Object.fromEntries(Object.keys(FILTERS).map((key) => [key, query.get(key)]));
  const status = ["Status", route("", filters), "", "repair"];
  const deadlines = ["Deadlines", route("deadlines"), "deadlines"];
  if (!scope) return [status, deadlines, ["Pipelines", route("pipelines", filters), "pipelines", "graph", "fields", "new"], backfills, waiting];
  const ofPipeline = [["Graph", "graph", own], ["Fields", "fields", own?.table], ["New backfill", "new", own]];
  return [status, deadlines, ...ofPipeline.filter(([, , offered]) => offered).map(([label, view]) => [label, route(view, scope), view]), backfills, waiting];
}

function showTabs(own) {
  const { parts, query } = current();
  const link = ([label, href, ...views]) => h("a", { href, "data-key": label, "aria-current": views.includes(parts[0]) && "page" }, label);
  fill(document.getElementById("tabs"), tabs(own, query).map(link));
}

function show(own) {
  const [name, argument] = current().parts;
  const main = document.getElementById("view");
  showTabs(own);
  document.querySelector("dialog")?.close();
  const known = Object.hasOwn(VIEWS, name) && (argument || !["graph", "fields", "new"].includes(name));
  const view = known ? VIEWS[name] : () => empty("There is no such view", "Choose one above.");
  const hadFocus = main.contains(document.activeElement);
  main.replaceChildren();
  fill(main, view(argument));
  if (hadFocus) main.focus();
}

async function start() {
  try {
    const own = scope && !onController ? getPipeline(scope).catch(() => null) : null;
    Object.assign(session, await get("session"));
    const pipeline = await own;
    watchAddress(() => show(pipeline), () => showTabs(pipeline));
  } catch (error) {
    fill(document.getElementById("view"), failure(error, start));
  }
}

followTheme();
start();
