// A surface that pans and zooms by mouse, touch and keyboard, and the arrows on it.
import { button, fill, h } from "./dom.js";

const MOVES = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export function canvas(label) {
  const stage = h("div.stage");
  const view = { x: 0, y: 0, scale: 1 };
  let size = { width: 1, height: 1 };
  let moved = false;
  const apply = () => (stage.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`);
  const pan = (dx, dy) => {
    Object.assign(view, { x: view.x + dx, y: view.y + dy });
    moved = true;
    apply();
  };
  const zoom = (factor, x = element.clientWidth / 2, y = element.clientHeight / 2) => {
    const ratio = Math.min(2.5, Math.max(0.05, view.scale * factor)) / view.scale;
    view.scale *= ratio;
    pan((x - view.x) * (1 - ratio), (y - view.y) * (1 - ratio));
  };
  // Unless asked, it stays large enough to read, and what does not fit lies around the box in focus.
  const fit = (smallest = 0.7) => {
    const { clientWidth: width, clientHeight: height } = element;
    view.scale = Math.max(smallest, Math.min(1.1, (width - 32) / size.width, (height - 32) / size.height));
    const offset = (room, whole, middle) => {
      const spare = room - whole * view.scale;
      return spare >= 0 || !middle ? spare / 2 : Math.max(spare - 16, Math.min(16, room / 2 - middle * view.scale));
    };
    const { focus } = size;
    view.x = offset(width, size.width, focus && focus.x + focus.width / 2);
    view.y = offset(height, size.height, focus && focus.y + focus.height / 2);
    moved = smallest < 0.7;
    apply();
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
      button("Fit", () => fit(0.05)),
    ),
  );
  new ResizeObserver(() => moved || fit()).observe(element);
  return {
    element,
    draw(newSize, ...content) {
      const resized = newSize.width !== size.width || newSize.height !== size.height;
      size = newSize;
      fill(stage, content);
      if (resized) fit();
    },
  };
}

export const at = ({ x, y, width, height }) => ({ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });

/** The points of an arrow from the right of one box to the left of another, through the places reserved for it. */
export function course(from, to, via = []) {
  const passing = via.flatMap(({ x, y, columnWidth }) => [[x, y], [x + columnWidth, y]]);
  return [[from.x + from.width, from.y + from.height / 2], ...passing, [to.x, to.y + to.height / 2]];
}

export function arrows(courses) {
  const curve = ([x, y], n, points) => {
    if (!n) return `M${x},${y}`;
    const [fromX, fromY] = points[n - 1];
    const bend = x > fromX ? (x - fromX) / 2 : 70;
    const lift = x > fromX ? 0 : 90; // an arrow that points back goes over the top
    return `C${fromX + bend},${fromY - lift} ${x - bend},${y - lift} ${x},${y}`;
  };
  const head = ([x, y]) => `M${x - 7},${y - 4}L${x},${y}L${x - 7},${y + 4}`;
  return h("svg.arrows", { "aria-hidden": "true" }, courses.map((points) => h("path", { d: points.map(curve).join("") + head(points.at(-1)) })));
}
