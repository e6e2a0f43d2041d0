// The controls that the forms for a backfill and for a repair share. Each is bound to one of a view's settings.
import { checkbox, h, labelled, select } from "./dom.js";

/** Returns functions that each make a control, which shows one of `values` and calls `change` when it is edited. */
export function controls(values, change) {
  const input = (key, attributes, tag = "input") => {
    const element = h(tag, { ...attributes, oninput: () => change({ [key]: element.value }) });
    element.value = values[key];
    return element;
  };
  const choice = (key, options) => select(options, values[key], (value) => change({ [key]: value }));
  const tick = (key, label) => checkbox(key, label, values[key], (on) => change({ [key]: on }));

  /** The input for a business date. With `hours`, it also has an optional time of day. */
  function bound(key, which, hours) {
    const oninput = () => change({ [key]: [day.value, time.value].filter(Boolean).join("T") });
    const day = h("input", { type: "date", required: true, value: values[key].slice(0, 10), oninput });
    const time = h("input", { type: "time", value: values[key].slice(11, 16), oninput });
    return h("div", labelled(`${which} business date`, day), hours && labelled(`${which} time, if not all day`, time));
  }

  return {
    input,
    choice,
    tick,
    range: (hours) => [bound("from", "First", hours), bound("to", "Last", hours)],
    groups: () => labelled("Groups", choice("groups", Array.from({ length: 12 }, (_, n) => [n + 1, n + 1]))),
    allowLoss: () => tick("allowLoss", "Let a table lose data that its source no longer has"),
  };
}
