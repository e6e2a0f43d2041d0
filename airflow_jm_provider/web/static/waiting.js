// Every checker that is waiting now.
import { get, region } from "./api.js";
import { businessTime, empty, h, notice, table } from "./dom.js";
import { logLink, runLink, scope } from "./host.js";

const SHOWN = 3;

export function waitingView() {
  const body = h("div");
  const render = ({ total, checkers }) =>
    total
      ? [total > checkers.length && notice(`${checkers.length} of ${total} are shown. A DAG's own tab shows all of its own.`), table(["Checker", "Business time", "Check", "Ready", "Awaits", "Root of the delay"], checkers.map(cells))]
      : empty("No checker is waiting", "A checker appears here once a check has found an upstream that is not ready.");
  region(body, () => get("waiting", { dag: scope }), render, () => 5000);
  return body;
}

function cells(checker) {
  const { dagId, runId, awaits, root } = checker;
  const more = checker.total - checker.ready - Math.min(SHOWN, awaits.length);
  return [
    [logLink(dagId, runId, checker.checker, dagId, { class: "name", "data-key": `${dagId} ${runId} ${checker.checker}` }), h("small", checker.checker)],
    businessTime(checker.businessTime),
    [`${checker.checks} of ${checker.times}`, h("small", `every ${checker.interval} s`)],
    `${checker.ready} of ${checker.total}`,
    [awaits.slice(0, SHOWN).map(upstream), more > 0 && h("small", `and ${more} more`)],
    [upstream(root), root.depth > 1 && h("small", `${root.depth} pipelines up`)],
  ];
}

function upstream({ dagId, activity, runId, remote, status, businessTime: time }) {
  const name = dagId ? [dagId, activity].filter(Boolean).join(" / ") : "a hidden DAG";
  return h("div", dagId && !remote ? runLink(dagId, runId, name) : name, h("span.muted", ` ${businessTime(time)}, ${status}`));
}
