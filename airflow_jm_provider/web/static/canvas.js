// A surface that pans and zooms by mouse, touch and keyboard, and the arrows on it.
import { button, fill, h } from "./dom.js";

const MOVES = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
const SMALLEST = 0.01;
const LEGIBLE = 0.6;

export function canvas(label) {
  const stage = h("div.stage");
  const view = { x: 0, y: 0, scale: 1 };
  let size = { width: 1, height: 1 };
  let moved = false;
  const apply = () => {
    stage.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
    stage.style.setProperty("--scale", view.scale);
  };
  const pan = (dx, dy) => {
    Object.assign(view, { x: view.x + dx, y: view.y + dy });
    moved = true;
    apply();
  };
  const zoom = (factor, x = element.clientWidth / 2, y = element.clientHeight / 2) => {
    const ratio = Math.min(2.5, Math.max(SMALLEST, view.scale * factor)) / view.scale;
    view.scale *= ratio;
    pan((x - view.x) * (1 - ratio), (y - view.y) * (1 - ratio));
  };
  const look = (x, y, scale) => {
    Object.assign(view, { scale, x: element.clientWidth / 2 - x * scale, y: element.clientHeight / 2 - y * scale });
    apply();
  };
  const fit = () => {
    moved = false;
    look(size.width / 2, size.height / 2, Math.max(SMALLEST, Math.min(1.1, (element.clientWidth - 32) / size.width, (element.clientHeight - 32) / size.height)));
  };
  const centre = ({ x, y, width, height }) => look(x + width / 2, y + height / 2, Math.max(view.scale, 0.8));
  // A drawing that names its `focus` starts there if the whole is too small to read.
  const settle = () => {
    fit();
    if (size.focus && view.scale < LEGIBLE) centre(size.focus);
  };
  const element = h(
    "div.canvas",
    {
      tabindex: "0",
      role: "group",
      "aria-label": `${label}. The arrow keys pan, plus and minus zoom.`,
      onpointerdown: (event) => event.target.closest("button, a") || element.setPointerCapture(event.pointerId),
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
        const [own, frame] = [target.getBoundingClientRect(), element.getBoundingClientRect()];
        const outside = own.right < frame.left || own.left > frame.right || own.bottom < frame.top || own.top > frame.bottom;
        if (outside) pan(frame.left + frame.width / 2 - own.left, frame.top + frame.height / 2 - own.top);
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
  new ResizeObserver(() => moved || settle()).observe(element);
  return {
    element,
    legible: () => view.scale >= LEGIBLE,
    /** Brings a box to the middle, large enough to read. */
    reveal(box) {
      moved = true;
      centre(box);
    },
    draw(newSize, ...content) {
      const resized = newSize.width !== size.width || newSize.height !== size.height;
      size = newSize;
      fill(stage, content);
      if (resized) settle();
    },
  };
}

export const at = ({ x, y, width, height }) => ({ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });

/** The points of an arrow from the right of one box to the left of another, through the places reserved for it. */
export function course(from, to, via = []) {
  const passing = via.flatMap(({ x, y, columnWidth }) => [[x, y], [x + columnWidth, y]]);
  return [[from.x + from.width, from.y + from.height / 2], ...passing, [to.x, to.y + to.height / 2]];
}

export function arrows(courses, kind) {
  const curve = ([x, y], n, points) => {
    if (!n) return `M${x},${y}`;
    const [fromX, fromY] = points[n - 1];
    const bend = x > fromX ? (x - fromX) / 2 : 70;
    const lift = x > fromX ? 0 : 90; // an arrow that points back goes over the top
    return `C${fromX + bend},${fromY - lift} ${x - bend},${y - lift} ${x},${y}`;
  };
  const head = ([x, y]) => `M${x - 7},${y - 4}L${x},${y}L${x - 7},${y + 4}`;
  return h(`svg.arrows.${kind || ""}`, { "aria-hidden": "true" }, courses.map((points) => h("path", { d: points.map(curve).join("") + head(points.at(-1)) })));
}
