// Every checker that is waiting now.
import { get, region } from "./api.js";
import { cycleName, rootState } from "./cycles.js";
import { businessTime, empty, h, notice, prose, table } from "./dom.js";
import { logLink, scope } from "./host.js";
import { repairLink } from "./repair.js";

const HEADINGS = ["Checker", "Business date", "Check", "Ready", "Awaits", "Roots of the delay"];
const SHOWN = 3;

export function waitingView() {
  const body = h("div");
  const render = ({ total, checkers }) =>
    total
      ? [total > checkers.length && notice(`${checkers.length} of ${total} are shown. A DAG's own tab shows all of its own.`), table(HEADINGS, checkers.map(cells))]
      : empty("No checker is waiting", "A checker appears here once a check has found an upstream that is not ready.");
  region(body, () => get("waiting", { dag: scope }), render, () => 5000);
  return body;
}

function cells(checker) {
  const { dagId, runId, awaits, roots } = checker;
  const key = `${dagId} ${runId} ${checker.checker}`;
  const more = checker.total - checker.ready - Math.min(SHOWN, awaits.length);
  const root = (each) => h("div", cycleName(each, rootState(each.state), `root ${key}`), each.reason && h("small", prose(each.reason)));
  const rest = roots.length > SHOWN && h("details", { "data-key": `roots ${key}` }, h("summary.muted", { "data-key": `more ${key}` }, `and ${roots.length - SHOWN} more`), roots.slice(SHOWN).map(root));
  return [
    [logLink(dagId, runId, checker.checker, dagId, { class: "name", "data-key": key }), h("small", checker.checker)],
    h("span.unbroken", businessTime(checker.businessTime)),
    [`${checker.checks} of ${checker.times}`, h("small", `every ${checker.interval} s`)],
    `${checker.ready} of ${checker.total}`,
    [awaits.slice(0, SHOWN).map((each) => h("div", cycleName(each, each.status, key))), more > 0 && h("small", `and ${more} more`)],
    h("div.line", h("div.grow", !roots.length && h("span.muted", "None: it passes at its next check."), roots.slice(0, SHOWN).map(root), rest), checker.repair && repairLink(checker.repair, "Repair", { "data-key": `repair ${key}` })),
  ];
}
