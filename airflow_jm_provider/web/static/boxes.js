// Draws the pipelines of a graph as boxes, and their waits as arrows with labels.
import { typeBadge } from "./actions.js";
import { arrowPath, arrows, placeAt } from "./canvas.js";
import { summariseDate } from "./cycles.js";
import { badge, button, count, h, icon } from "./dom.js";
import { layOut, layOutAsWritten, rateLayout } from "./layout.js";
import { textWidth, wrapText } from "./measure.js";
import { describeCycles, describeLink } from "./panels.js";

/** Most arrows say this, so a graph that is short of room leaves it out. */
export const USUAL_WAIT = "the same day";
const ROOMY = { name: "roomy", fontSize: 14, nameWidth: 230, headHeight: 56, columnGap: 60, rowGap: 20 };
const COMPACT = { name: "compact", fontSize: 13, nameWidth: 180, headHeight: 32, columnGap: 36, rowGap: 6 };
/** From the fullest to the barest. The last ones break names into lines, for graphs with many columns. */
const STYLES = [
  { ...ROOMY, labels: "all" },
  { ...COMPACT, labels: "unusual" },
  { ...COMPACT, labels: "unusual", nameWidth: 110 },
  { ...COMPACT, labels: "none" },
  { ...COMPACT, labels: "none", nameWidth: 110 },
];
/** The first style with this rating is taken, and otherwise the one with the best. */
const GOOD_RATING = 0.7;
const [PADDING, NAME_LINE, LABEL_LINE, LABEL_WIDTH, LABEL_FONT] = [14, 16, 15, 104, 11.5];
/** With more edges than this, those that do not touch the selected box are faint. */
const MANY_EDGES = 30;

/**
 * Lays out the pipelines for a frame. `opened` maps the id of each open pipeline to its details.
 * Returns the `style` that it chose, the `boxes` by id, the `edges` with their places, and the `bounds` of it all.
 */
export function arrange(nodes, links, opened, frame) {
  const namesakes = Map.groupBy(nodes, (node) => node.name);
  const titleOf = (node) => (namesakes.get(node.name).length > 1 ? node.dagId : node.name);
  let best = { rating: 0 };
  for (const style of STYLES) {
    const boxes = nodes.map((node) => measureBox(node, titleOf(node), opened.get(node.dagId), style));
    const edges = links.map((edge) => ({ ...edge, label: measureLabel(edge, style) }));
    const rating = rateLayout(boxes, edges, { ...style, frame });
    // A barer style must be clearly better.
    if (rating > best.rating * 1.08) best = { rating, style, boxes, edges };
    if (best.rating >= GOOD_RATING) break;
  }
  const { style, boxes, edges } = best;
  return { style, edges, bounds: layOut(boxes, edges, { ...style, frame }), boxes: new Map(boxes.map((box) => [box.id, box])) };
}

const sizeOf = (node) => (node.nodeCount ? `${count(node.fieldCount, "field")}, ${count(node.nodeCount, "node")}` : node.activityCount > 0 && count(node.activityCount, "task"));

function measureBox(node, title, details, style) {
  const isRoomy = style.name === ROOMY.name;
  const { lines, width: nameWidth } = wrapText(title, style.nameWidth, style.fontSize, 600);
  const width = isRoomy ? Math.max(textWidth(`${typeBadge(node).textContent} ${sizeOf(node) || ""}`, 12) + 74, nameWidth + 74) : Math.max(112, nameWidth + 36);
  const headHeight = style.headHeight + NAME_LINE * (lines.length - 1);
  const closed = { id: node.dagId, node, lines, width, headHeight, height: headHeight };
  if (!details) return closed;
  const parts = details.activities.map((activity) => ({ ...activity, id: activity.name, width: Math.max(100, textWidth(activity.name, 13) + 24), height: 40 }));
  const links = parts.flatMap((part) => part.after.map((from) => ({ from, to: part.id })));
  const inner = layOutAsWritten(parts, links);
  for (const point of [...parts, ...links.flatMap((link) => link.via)]) Object.assign(point, { x: point.x - inner.x + PADDING, y: point.y - inner.y + headHeight });
  return { ...closed, width: Math.max(width + 24, inner.width + 2 * PADDING), height: headHeight + inner.height + PADDING, links, parts: new Map(parts.map((part) => [part.id, part])) };
}

function measureLabel(edge, { labels }) {
  if (labels === "none" || (labels === "unusual" && describeCycles(edge) === USUAL_WAIT)) return null;
  const { lines, width } = wrapText(describeCycles(edge), LABEL_WIDTH, LABEL_FONT);
  const note = labels === "all" && describeLink(edge);
  const noteWidth = note ? Math.min(LABEL_WIDTH, textWidth(note, LABEL_FONT)) : 0;
  return { lines, note, width: Math.max(width, noteWidth) + 16, height: LABEL_LINE * (lines.length + Boolean(note)) + 4 };
}

/**
 * The elements of a graph that `arrange` has laid out.
 * `shown` has the `selected` id, the ids that a search has `found`, and the `date` with its `cells`, which may not have come yet.
 * `on` has what a click does: `select(id)`, `toggle(id)`, `showPart(id, part)` and `showEdge(edge)`.
 */
export function drawGraph({ style, boxes, edges }, shown, on) {
  const endOf = (id, task) => {
    const [box, part] = [boxes.get(id), boxes.get(id).parts?.get(task)];
    return part ? { ...part, x: box.x + part.x, y: box.y + part.y } : box;
  };
  const pathsOf = (edge) => [...new Set(edge.waits.map((wait) => arrowPath(endOf(edge.from, wait.activity), endOf(edge.to, wait.checker), edge)))].map((d) => ({ d, class: edge.pointsBack && "back" }));
  const isLit = (edge) => edge.from === shown.selected || edge.to === shown.selected;
  const lit = edges.filter(isLit);
  const neighbours = new Map(lit.map((edge) => [edge.from === shown.selected ? edge.to : edge.from, edge]));
  neighbours.delete(shown.selected);
  return [
    arrows(edges.filter((edge) => !isLit(edge)).flatMap(pathsOf), edges.length > MANY_EDGES && "faint"),
    arrows(lit.flatMap(pathsOf), "lit"),
    arrows(lit.flatMap((edge) => pathsOf(edge).map((path) => ({ ...path, onclick: () => on.showEdge(edge) }))), "clickable"),
    [...boxes.values()].map((box) => drawBox(box, style, neighbours.get(box.id), shown, on)),
    edges.filter((edge) => edge.label).map((edge) => drawLabel(edge, isLit(edge), on)),
  ];
}

/** The state of a pipeline on the chosen date, as the status grid shows it. It is null for one that has no cycles here, or until the states have come. */
export function stateOf(node, cells) {
  if (node.broken) return { state: "broken", text: "unknown, since its file is broken" };
  return cells && node.frequency ? summariseDate(cells[node.dagId] ?? {}) : null;
}

/** `litEdge` joins it to the selected box, if any does. */
function drawBox(box, style, litEdge, { selected, found, date, cells }, on) {
  const { id, node } = box;
  const { state = "none", text, share } = stateOf(node, cells) ?? {};
  const told = text && `${date}: ${text}`;
  const tile = h("span.tile", { "data-state": state, role: told && "img", "aria-label": told }, icon());
  // A compact box has one spare line. It says what the arrow to the selected box would say.
  const waitNote = litEdge && !litEdge.label && describeCycles(litEdge);
  const note = style.name === ROOMY.name ? [node.broken ? badge("broken") : typeBadge(node), " ", share?.includes("/") ? `${share} ${state}` : sizeOf(node)] : waitNote;
  const head = button([tile, h("span", h("strong", box.lines.map((line) => h("span", line))), note && h("small", note))], () => on.select(id), {
    class: "head",
    title: [id, told, waitNote].filter(Boolean).join("\n"),
    style: { height: `${box.headHeight - 2}px` },
    "data-key": id,
    "aria-pressed": String(id === selected),
  });
  const opener = node.activityCount > 0 && button(box.parts ? "−" : "+", () => on.toggle(id), {
    class: "opener",
    "data-key": `open ${id}`,
    "aria-expanded": String(Boolean(box.parts)),
    "aria-label": `${node.nodeCount ? "Nodes" : "Activities"} of ${id}`,
  });
  const inside = box.parts && h(
    "div.inside",
    arrows(box.links.map((link) => ({ d: arrowPath(box.parts.get(link.from), box.parts.get(link.to), link) }))),
    [...box.parts.values()].map((part) => button([h("span", part.id), h("small", part.type)], () => on.showPart(id, part), { class: "part", title: part.id, style: placeAt(part), "data-key": `part ${id} ${part.id}` })),
  );
  const classes = [style.name, id === selected && "selected", litEdge && "neighbour", found.includes(id) && "found", box.parts && "open", node.type === "external" && "external"];
  return h(`div.box.${classes.filter(Boolean).join(".")}`, { style: placeAt(box), "data-state": state }, head, opener, inside);
}

function drawLabel(edge, isLit, on) {
  const { x, y, width, height, lines, note } = edge.label;
  return button([lines.map((line) => h("span", line)), note && h("small", note)], () => on.showEdge(edge), {
    class: isLit ? "edge lit" : "edge",
    title: `${describeCycles(edge)}\n${describeLink(edge)}`.trim(),
    "aria-label": `${edge.to} waits for ${edge.from}: ${describeCycles(edge)}`,
    "data-key": `edge ${edge.from} ${edge.to}`,
    style: placeAt({ x: x - width / 2, y: y - height / 2, width, height }),
  });
}
