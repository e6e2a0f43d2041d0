// A plan's preview and its Start button. The plan that is shown is the plan that runs.
import { go, route } from "./address.js";
import { post, region } from "./api.js";
import { count, debounce, duration, fill, h, notes, notice, prose } from "./dom.js";
import { groupRows, groupsByPipeline } from "./groups.js";

const CHANGED = "Runs or definitions have changed since that plan was shown, so nothing was started. The preview shows the new plan: check it, then start again.";

/**
 * The parts of a form that previews a plan and starts it. Call their `changed` whenever the request changes.
 * `load` returns {plan, body}: the plan, and the body to post to `path` to start it.
 * `onAnswer` gets each answer. If it returns an element, that is shown in place of the plan, and Start is disabled.
 */
export function planPreview(path, label, load, onAnswer) {
  const [body, refusal] = [h("div"), h("div")];
  const start = h("button.primary", { type: "submit", disabled: true }, label);
  let token = newToken();
  let ready = null;
  let sending = false;

  async function ask() {
    const asked = token;
    return { ...(await load().catch((error) => ({ error: error.message }))), asked };
  }

  function render(answer) {
    const { plan, error, asked } = answer;
    if (asked !== token) return [...body.childNodes]; // the request has changed since
    const other = onAnswer(answer);
    ready = error || other ? null : answer;
    start.disabled = !ready || sending;
    if (error) return notice(error, "error");
    if (other) return [notes(plan.notes), other];
    const pipelines = count(groupsByPipeline(plan).size, "pipeline");
    const batches = plan.batches.length ? " The dates in one frame run as one batch." : "";
    return [estimateLine(plan.estimate), h("p.muted", `${count(plan.stepCount, "step")} of ${pipelines}. A group runs from left to right, and groups run side by side.${batches}`), notes(plan.notes), groupRows(plan)];
  }

  const refresh = region(body, ask, render);
  const refreshSoon = debounce(refresh);
  function changed() {
    [ready, token, start.disabled] = [null, newToken(), true];
    fill(refusal);
    refreshSoon();
  }

  async function submit(event) {
    event.preventDefault();
    if (!ready || sending) return;
    const { plan, body: request } = ready;
    sending = start.disabled = true;
    try {
      go(route("backfills", (await post(path, request, { plan: plan.fingerprint }, { "Idempotency-Key": token })).id));
    } catch (error) {
      // A 409 means a changed plan or an overlap with another backfill. The fingerprint tells which.
      if (error.status === 409) await refresh();
      const hasChanged = error.status === 409 && ready?.plan.fingerprint !== plan.fingerprint;
      fill(refusal, hasChanged ? notice(CHANGED, "warning", "alert") : notice(error.message, "error"));
      [sending, start.disabled] = [false, !ready];
    }
  }

  const preview = h("section.card", { "aria-label": "Preview", "aria-live": "polite" }, h("h2", "Preview"), body);
  return { preview, refusal, start, changed, submit };
}

function estimateLine({ seconds, rough, basis }) {
  const time = seconds === null ? "No estimate" : `${rough ? "Roughly" : "About"} ${duration(seconds)}`;
  return h("p.estimate", h("strong", time), h("span.muted", prose(`: ${basis}.`)));
}

/** The idempotency key of one exact request, so that sending it twice starts one backfill. */
const newToken = () => [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(16).padStart(8, "0")).join("");
