// A surface that pans and zooms by mouse, touch and keyboard, and the arrows on it.
import { button, fill, h } from "./dom.js";
import { boundsOf, scaleToFit } from "./layout.js";

const MOVES = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
const [SMALLEST, LARGEST, LARGEST_FIT] = [0.01, 2.5, 1.1];
/** Below this scale, names are hard to read. */
const LEGIBLE = 0.7;
/** The free space around a drawing that fits, and the further space below it for the zoom buttons. */
const [MARGIN, FOOT] = [12, 34];

/** `rearrange` is called when the canvas gets its size, and when that changes, unless the user has moved the view. */
export function canvas(label, rearrange) {
  const stage = h("div.stage");
  const view = { x: 0, y: 0, scale: 1 };
  let bounds = { x: 0, y: 0, width: 1, height: 1 };
  let isMoved = false;
  const frame = () => ({ width: Math.max(1, element.clientWidth - 2 * MARGIN), height: Math.max(1, element.clientHeight - 2 * MARGIN - FOOT) });
  const apply = () => {
    stage.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
    stage.style.setProperty("--scale", view.scale);
    stage.classList.toggle("far", view.scale < LEGIBLE);
  };
  const pan = (dx, dy) => {
    Object.assign(view, { x: view.x + dx, y: view.y + dy });
    isMoved = true;
    apply();
  };
  const zoom = (factor, x = element.clientWidth / 2, y = element.clientHeight / 2) => {
    const ratio = Math.min(LARGEST, Math.max(SMALLEST, view.scale * factor)) / view.scale;
    view.scale *= ratio;
    pan((x - view.x) * (1 - ratio), (y - view.y) * (1 - ratio));
  };
  const centreOn = ({ x, y, width, height }, scale) => {
    Object.assign(view, { scale, x: element.clientWidth / 2 - (x + width / 2) * scale, y: (element.clientHeight - FOOT) / 2 - (y + height / 2) * scale });
    apply();
  };
  const fit = () => {
    isMoved = false;
    centreOn(bounds, Math.max(SMALLEST, Math.min(LARGEST_FIT, scaleToFit(bounds, frame()))));
  };
  const isInSight = ({ x, y, width, height }) => {
    const [left, top] = [view.x + x * view.scale, view.y + y * view.scale];
    return left >= 0 && top >= 0 && left + width * view.scale <= element.clientWidth && top + height * view.scale <= element.clientHeight;
  };
  const element = h(
    "div.canvas",
    {
      tabindex: "0",
      role: "group",
      "aria-label": `${label}. The arrow keys pan, plus and minus zoom.`,
      onpointerdown: (event) => event.target.closest("button, a, path") || element.setPointerCapture(event.pointerId),
      onpointermove: (event) => element.hasPointerCapture(event.pointerId) && pan(event.movementX, event.movementY),
      onwheel: (event) => {
        event.preventDefault();
        const { left, top } = element.getBoundingClientRect();
        zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
      },
      onkeydown: (event) => {
        if (MOVES[event.key]) pan(...MOVES[event.key]);
        else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 0.8 : 1.25);
        else return;
        event.preventDefault();
      },
      onfocusin: ({ target }) => {
        const [own, outer] = [target.getBoundingClientRect(), element.getBoundingClientRect()];
        const isOutside = own.right < outer.left || own.left > outer.right || own.bottom < outer.top || own.top > outer.bottom;
        if (isOutside && target.matches(":focus-visible")) pan(outer.left + outer.width / 2 - own.left, outer.top + outer.height / 2 - own.top);
      },
    },
    stage,
    h(
      "div.zoom",
      button("+", () => zoom(1.25), { "aria-label": "Zoom in" }),
      button("−", () => zoom(0.8), { "aria-label": "Zoom out" }),
      button("Fit", fit),
    ),
  );
  new ResizeObserver(() => isMoved || !element.isConnected || rearrange()).observe(element);
  return {
    element,
    /** The size that a drawing should fit. */
    frame,
    /** Replaces the content, and leaves the view where it is. */
    draw: (...content) => fill(stage, content),
    /** Shows the whole of a new drawing, which lies within `rectangle`. */
    fit(rectangle) {
      bounds = rectangle;
      fit();
    },
    /** Makes sure that a box can be read. If the view must move for that, it takes in the `neighbours` too where they fit. */
    reveal(box, neighbours = []) {
      if (view.scale >= LEGIBLE && isInSight(box)) return;
      const all = boundsOf([box, ...neighbours]);
      const scale = Math.min(scaleToFit(all, frame()), Math.max(view.scale, 0.9));
      isMoved = true;
      centreOn(scale >= LEGIBLE ? all : box, scale >= LEGIBLE ? scale : Math.max(view.scale, 0.8));
    },
  };
}

/** The CSS that puts an element on a rectangle. */
export const placeAt = ({ x, y, width, height }) => ({ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });

/** The SVG path of an arrow between two rectangles, along the points that the layout gave its edge. */
export function arrowPath(from, to, { via, pointsBack }) {
  // An arrow that points back runs a little lower, so that it does not hide one between the same boxes that points forward.
  const [left, right, drop] = pointsBack ? [to, from, 7] : [from, to, 0];
  const start = { x: left.x + left.width, y: left.y + left.height / 2 + drop };
  const end = { x: right.x, y: right.y + right.height / 2 + drop };
  // The last few pixels are level, so that the head stays clear of a steep curve.
  const points = [start, ...via.map((point) => (point.isExit ? { ...point, y: start.y } : point)), { ...end, x: end.x - 6 }];
  const stretches = points.slice(1).map(({ x, y }, n) => {
    const last = points[n];
    if (last.turnsAt === undefined) {
      const bend = x >= last.x ? (x - last.x) / 2 : 40;
      return `C${last.x + bend},${last.y} ${x - bend},${y} ${x},${y}`;
    }
    const bulge = Math.min(46, 14 + Math.abs(last.turnsAt - last.y) / 4);
    return `C${last.x + bulge},${last.y} ${last.x + bulge},${last.turnsAt} ${last.x},${last.turnsAt}H${x}C${x - bulge},${last.turnsAt} ${x - bulge},${y} ${x},${y}`;
  });
  const [tip, back] = pointsBack ? [start, 7] : [end, -7];
  return `M${start.x},${start.y}${stretches.join("")}H${end.x}M${tip.x + back},${tip.y - 4}L${tip.x},${tip.y}L${tip.x + back},${tip.y + 4}`;
}

/** A layer of arrows. Each is given as the attributes of its path, and `kind` is a class for them all. */
export const arrows = (paths, kind) => h(`svg.arrows.${kind || ""}`, { "aria-hidden": "true" }, paths.map((attributes) => h("path", attributes)));
