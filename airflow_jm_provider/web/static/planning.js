// A plan's preview and its Start button. The plan that is shown is the plan that runs.
import { go, route } from "./address.js";
import { post, region } from "./api.js";
import { count, debounced, fill, h, notes, notice } from "./dom.js";
import { lanes } from "./lanes.js";

const CHANGED = "Runs or definitions have changed since that plan was shown, so nothing was started. The preview shows the new plan: check it, then start again.";

/**
 * `load` gives {plan, body}: the plan, and what to send to `path` to start it. `instead` is told of each answer, and
 * gives what to show in place of a plan that is not to be started. Call `changed` whenever the request changes.
 */
export function planning(path, label, load, instead) {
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
    const other = instead(answer);
    ready = error || other ? null : answer;
    start.disabled = !ready || sending;
    if (error) return notice(error, "error");
    if (other) return [notes(plan.notes), other];
    const pipelines = count(new Set(plan.lanes.map((lane) => lane.dagId)).size, "pipeline");
    return [h("p.muted", `${count(plan.stepCount, "step")} of ${pipelines}. A group runs from left to right, and groups run side by side.`), notes(plan.notes), lanes(plan)];
  }

  const refresh = region(body, ask, render);
  const later = debounced(refresh);
  function changed() {
    [ready, token, start.disabled] = [null, newToken(), true];
    fill(refusal);
    later();
  }

  async function submit(event) {
    event.preventDefault();
    if (!ready || sending) return;
    const { plan, body: request } = ready;
    sending = start.disabled = true;
    try {
      go(route("backfills", (await post(path, request, { plan: plan.fingerprint }, { "Idempotency-Key": token })).id));
    } catch (error) {
      // An overlap with another backfill is a 409 too, and leaves the plan as it was.
      if (error.status === 409) await refresh();
      const moved = error.status === 409 && ready?.plan.fingerprint !== plan.fingerprint;
      fill(refusal, moved ? notice(CHANGED, "warning", "alert") : notice(error.message, "error"));
      [sending, start.disabled] = [false, !ready];
    }
  }

  const preview = h("section.card", { "aria-label": "Preview", "aria-live": "polite" }, h("h2", "Preview"), body);
  return { preview, refusal, start, changed, submit };
}

/** Names one exact request, so that sending it twice starts one backfill. */
const newToken = () => [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(16).padStart(8, "0")).join("");
