// A deadline's critical path on a time axis: what waited, what ran and what is still expected, against a usual day.
import { dagName, WRONG } from "./cycles.js";
import { causeLink, secondsBetween } from "./deadline.js";
import { businessTime, duration, h, icon } from "./dom.js";

const MINUTE = 60000;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
const MOST_TICKS = 8;
/** A smaller difference from a usual day is noise. */
const NOTABLE_SECONDS = 60;
const LEGEND = [["waited", "waiting"], ["ran", "ran"], ["expected", "expected"], ["usual", "a usual day"]];

/** `clock` is the deadline's, from `clockOf`. */
export function timeline({ path, deadline, state, done, estimateIfMended }, now, clock) {
  const moments = path.flatMap((leg) => [leg.fireTime, leg.start, leg.end, leg.usualStart, leg.usualEnd]).filter(Boolean);
  // Long before a path starts, `now` would take up most of the axis.
  const isNear = secondsBetween(now, path[0].fireTime) < secondsBetween(path[0].fireTime, deadline);
  const showsNow = !done && (isNear || state !== "onTime");
  const axis = axisOf([...moments, deadline, ...(showsNow ? [now] : [])].map(Date.parse), clock);
  const marker = (kind, moment, label) => h(`span.marker.${kind}.${axis.share(moment) > 0.8 ? "leftwards" : ""}`, { style: axis.at(moment) }, h("span", label));
  const backdrop = h(
    "div.backdrop",
    { "aria-hidden": "true" },
    h("span.overdue", { style: axis.at(deadline) }),
    axis.ticks.map((tick) => h("span.tick", { style: axis.at(tick) }, h("span", clock.hour(tick) === "00:00" ? clock.day(tick) : clock.hour(tick)))),
    showsNow && marker("now", now, `now ${clock.hour(now)}`),
    marker("due", deadline, `deadline ${clock.hour(deadline)}`),
  );
  const legend = h("p.legend", LEGEND.map(([kind, text]) => h("span.total", h(`span.stretch.${kind}`), text)));
  return h("section.timeline", { "aria-label": "Critical path" }, h("div.line", h("h3.grow", "Critical path", estimateIfMended && h("span.muted", ", if mended now")), legend), h("div.chart", backdrop, h("ol", path.map((leg) => legRow(leg, now, axis, clock)))));
}

/** Places moments on an axis that spans them all, with ticks at round times of the clock. */
function axisOf(moments, clock) {
  const [earliest, latest] = [Math.min(...moments), Math.max(...moments)];
  const margin = Math.max(0.04 * (latest - earliest), MINUTE / 4);
  const [first, length] = [earliest - margin, latest - earliest + 2 * margin];
  const shortest = length / MOST_TICKS / MINUTE;
  const step = MINUTE * (TICK_MINUTES.find((minutes) => minutes >= shortest) ?? 1440 * Math.ceil(shortest / 1440));
  const ticks = [];
  for (let tick = Math.ceil((first + clock.offset) / step) * step - clock.offset; tick < first + length; tick += step) ticks.push(tick);
  const share = (moment) => (new Date(moment) - first) / length;
  const at = (from, to) => ({ left: `${100 * share(from)}%`, width: to ? `${100 * (share(to) - share(from))}%` : "" });
  return { ticks, share, at };
}

function legRow(leg, now, axis, clock) {
  const { dagId, fireTime, state, start, end, usualStart, usualEnd, delaySeconds, known, isCause } = leg;
  const span = (from, to) => `${clock.time(from)}–${clock.time(to)}`;
  const stretch = (kind, label, from, to) => h(`span.stretch.${kind}`, { style: axis.at(from, to), title: `${label} ${span(from, to)}, ${duration(secondsBetween(from, to))}` });
  const [hasStarted, hasEnded] = [secondsBetween(start, now) > 0, !leg.estimated];
  const track = h(
    "div.track",
    { "aria-hidden": "true" },
    secondsBetween(fireTime, start) > 0 && stretch("waited", WRONG.includes(state) ? "Held up" : hasStarted ? "Waited" : "Waits", fireTime, start),
    (hasStarted || hasEnded) && stretch("ran", "Ran", start, hasEnded ? end : now),
    !hasEnded && known && stretch("expected", "Expected", hasStarted ? now : start, end),
    !hasEnded && !known && h("span.unknown", { style: axis.at(end), title: "There is too little history to tell how long it takes" }, "?"),
    usualStart && usualEnd && stretch("usual", "On a usual day", usualStart, usualEnd),
  );
  const times = hasEnded ? span(start, end) : known ? `${span(start, end)} expected` : `from ${clock.time(start)}, no estimate`;
  const [name, shown] = [dagName(dagId), state === "notDue" ? "not due" : state];
  const delay = Math.abs(delaySeconds) >= NOTABLE_SECONDS && h(delaySeconds > 0 ? "strong.delay" : "span.muted", { title: "What it adds, against a usual day" }, `${delaySeconds > 0 ? "+" : "−"}${duration(Math.abs(delaySeconds))}`);
  return h(
    `li.leg.${isCause ? "at-fault" : ""}`,
    { "data-state": state, title: leg.reason?.replaceAll("`", "") },
    h("span.tile", { "data-state": state, role: "img", title: shown, "aria-label": shown }, icon()),
    h("div.about", h("div.line", h("span.name", { title: `${name} ${businessTime(leg.businessTime)}` }, name), leg.runId && causeLink(leg, `${dagId} ${fireTime}`)), h("small", times)),
    track,
    h("div.against", delay, usualEnd && h("small", `usually ${clock.hour(usualEnd)}`)),
  );
}
