// The graph around one pipeline, with a panel for whatever is selected.
import { heading, strip, typeBadge } from "./actions.js";
import { settings } from "./address.js";
import { aside, get, getPipeline } from "./api.js";
import { arrows, at, canvas, course } from "./canvas.js";
import { badge, button, count, failure, fill, h, icon, labelled, loading, notice, select, toggled } from "./dom.js";
import { apart, layered, positioned, textWidth } from "./layout.js";
import { edgePanel, fieldsOf, nodePanel, offsetsOf, partPanel } from "./panels.js";

const HEAD = 58;
const PADDING = 14;
const COLUMN_GAP = 130;
/** With more edges than this, only those of the selected box have a label. */
const MOST_LABELS = 30;
const LEVELS = [0, 1, 2, 3, 5, 10, 50].map((n) => [n, n === 50 ? "all" : n]);

export function graphView(dagId) {
  const [values, remember] = settings({ up: 1, down: 1, select: dagId, open: [], parentsOf: [], childrenOf: [] });
  const surface = canvas(`The graph around ${dagId}`);
  const [panel, messages] = [h("aside.panel", { "aria-label": "Details" }, loading()), h("div")];
  const [nodes, edges, details] = [new Map(), new Map(), new Map()];
  let boxes = new Map();
  // In parts, since the names of 300 boxes may not fit one URL.
  const askRecent = () => Promise.all(chunks([...nodes.keys()], 100).map((dag) => get("recent", { dag })));
  const recent = aside(async () => Object.assign({}, ...(await askRecent()).map((answer) => answer.recent)), 30000);

  const guarded = (action) => async (...given) => {
    try {
      fill(messages);
      await action(...given);
    } catch (error) {
      fill(messages, failure(error, () => guarded(action)(...given)));
      if (!nodes.size) fill(panel);
    }
  };
  const detailOf = async (id) => details.get(id) ?? details.set(id, await getPipeline(id)).get(id);

  async function load() {
    const further = (ids, levels) => ids.map((dag) => get("graph", { dag, ...levels }).catch(() => ({ nodes: [], edges: [] })));
    const around = get("graph", { dag: dagId, up: values.up, down: values.down });
    const answers = await Promise.all([around, ...further(values.parentsOf, { up: 1, down: 0 }), ...further(values.childrenOf, { up: 0, down: 1 })]);
    nodes.clear();
    for (const node of answers.flatMap((found) => found.nodes)) nodes.set(node.dagId, node);
    for (const edge of answers.flatMap((found) => found.edges)) edges.set(`${edge.from} ${edge.to}`, edge);
    recent.refresh();
    if (answers[0].truncated) fill(messages, notice("Only the nearest 300 pipelines are shown. Expand from one of them to see more."));
    await Promise.all(values.open.filter((id) => nodes.get(id)?.activityCount).map(detailOf));
    await pick(nodes.has(values.select) ? values.select : dagId);
  }
  const reload = guarded((changes) => load(remember(changes)));

  async function pick(id) {
    const node = nodes.get(id);
    remember({ select: id });
    const row = node.type === "external" ? node : await detailOf(id);
    if (values.select !== id) return;
    const side = (near, far, noun, key) => {
      const own = [...edges.values()].filter((edge) => edge[near] === id);
      const unseen = own.filter((edge) => !nodes.has(edge[far])).length;
      const more = unseen > 0 && node.type !== "external" && button(`Show ${count(unseen, `more ${noun}`)}`, () => reload({ [key]: toggled(values[key], id, true) }), { "data-key": key });
      return { more, links: own.map((edge) => ({ id: edge[far], edge, open: nodes.has(edge[far]) && (() => find(edge[far])) })) };
    };
    fill(panel, nodePanel(row, recent.cell((found) => strip(found[id])), side("to", "from", "parent", "parentsOf"), side("from", "to", "child pipeline", "childrenOf"), id === dagId));
    draw();
  }
  const find = guarded((id) => pick(id).then(() => surface.reveal(boxes.get(id))));

  const toggle = guarded((id) => pick(id, remember({ open: toggled(values.open, id, !values.open.includes(id)) })));

  function draw() {
    boxes = new Map([...nodes.values()].map((node) => [node.dagId, boxOf(node, values.open.includes(node.dagId) && details.get(node.dagId))]));
    const shown = [...edges.values()].filter((edge) => boxes.has(edge.from) && boxes.has(edge.to));
    const size = layered([...boxes.values()], shown, COLUMN_GAP);
    const end = (id, task) => {
      const [box, part] = [boxes.get(id), boxes.get(id).parts?.get(task)];
      return part ? { ...part, x: box.x + PADDING + part.x, y: box.y + HEAD + part.y } : box;
    };
    const lines = (some) => some.flatMap((edge) => edge.waits.map((wait) => course(end(edge.from, wait.activity), end(edge.to, wait.checker), edge.via)));
    const lit = shown.filter((edge) => [edge.from, edge.to].includes(values.select));
    const labels = apart((shown.length > MOST_LABELS ? lit : shown).map((edge) => labelOf(edge, boxes)));
    const dim = arrows(lines(shown.filter((edge) => !lit.includes(edge))), shown.length > MOST_LABELS && "faint");
    surface.draw(size, dim, arrows(lines(lit), "lit"), [...boxes.values()].map(card), labels.map((label) => edgeLabel(label, lit.includes(label.edge), panel)));
  }

  function card(box) {
    const node = nodes.get(box.id);
    const tile = (state) => h("span.tile", { "data-state": state, role: "img", "aria-label": state === "none" ? "no cycle" : state, title: `Last cycle: ${state}` }, icon());
    const last = node.broken ? tile("broken") : recent.cell((found) => tile(found[box.id]?.at(-1)?.state ?? "none"));
    const head = button(
      [h("strong", last, node.name), h("small", node.broken ? badge("broken") : typeBadge(node), " ", sizeOf(node))],
      guarded(() => pick(box.id).then(() => surface.legible() || surface.reveal(boxes.get(box.id)))),
      { class: "head", title: box.id, "data-key": box.id, "aria-pressed": String(box.id === values.select) },
    );
    const opener = node.activityCount > 0 && button(box.parts ? "−" : "+", () => toggle(box.id), {
      class: "opener",
      "data-key": `open ${box.id}`,
      "aria-expanded": String(Boolean(box.parts)),
      "aria-label": `${node.nodeCount ? "Nodes" : "Activities"} of ${box.id}`,
    });
    const inside = box.parts && h(
      "div.inside",
      { style: { left: `${PADDING}px`, top: `${HEAD}px` } },
      arrows(box.links.map((link) => course(box.parts.get(link.from), box.parts.get(link.to), link.via))),
      [...box.parts.values()].map((part) =>
        button([h("span", part.id), h("small", part.type)], () => fill(panel, partPanel(details.get(box.id), part)), { class: "part", title: part.id, style: at(part) }),
      ),
    );
    return h(`div.box.${box.id === values.select ? "selected" : ""}.${node.type === "external" ? "external" : ""}`, { style: at(box) }, head, opener, inside);
  }

  /** Typing goes to the first box that matches, and Enter to the next. */
  function seek(next) {
    const text = search.value.trim().toLowerCase();
    const found = [...nodes.values()].filter((node) => `${node.dagId} ${node.displayName ?? ""}`.toLowerCase().includes(text)).map((node) => node.dagId);
    found.sort((a, b) => a.length - b.length);
    fill(matches, text && (found.length ? `${found.length} found` : "none found"));
    if (text && found.length) find(found[next ? (found.indexOf(values.select) + 1) % found.length : 0]);
  }
  const matches = h("span.muted", { "aria-live": "polite" });
  const search = h("input", { type: "search", placeholder: "Find a box", "aria-label": "Find a box", oninput: () => seek(false), onkeydown: ({ key }) => key === "Enter" && seek(true) });

  const chooser = (label, side) => labelled(label, select(LEVELS, values[side], (value) => reload({ [side]: value, parentsOf: [], childrenOf: [] })));
  guarded(load)();
  return h("div.fullheight", heading(dagId, "Graph", matches, search, chooser("Parent levels", "up"), chooser("Child levels", "down")), messages, recent.element, h("div.split", surface.element, panel));
}

const chunks = (items, size) => [...Map.groupBy(items, (_, n) => Math.floor(n / size)).values()];
const sizeOf = (node) => (node.nodeCount ? `${count(node.fieldCount, "field")}, ${count(node.nodeCount, "node")}` : node.activityCount > 0 && count(node.activityCount, "task"));

/** As wide as its name. With `detail` it is open, and holds its activities. */
function boxOf(node, detail) {
  const closed = { id: node.dagId, width: Math.max(node.nodeCount ? 210 : 170, textWidth(node.name, 600) + 76), height: HEAD };
  if (!detail) return closed;
  const parts = detail.activities.map((activity) => ({ ...activity, id: activity.name, width: Math.max(110, textWidth(activity.name) + 24), height: 40 }));
  const links = parts.flatMap((part) => part.after.map((from) => ({ from, to: part.id })));
  const { width, height } = positioned(parts, links);
  return { ...closed, width: Math.max(closed.width, width + 2 * PADDING), height: height + HEAD + PADDING, links, parts: new Map(parts.map((part) => [part.id, part])) };
}

/** In the gap after the parent's column, where no box lies. That of an edge which points back goes over the top. */
function labelOf(edge, boxes) {
  const from = boxes.get(edge.from);
  const [[x1, y1], [x2, y2]] = course(from, boxes.get(edge.to), edge.via);
  const place = x2 > x1 ? { x: x2 - COLUMN_GAP / 2, y: (y1 + y2) / 2 } : { x: (x1 + x2) / 2, y: (y1 + y2) / 2 - 68 };
  return { edge, ...place, height: fieldsOf(edge) ? 36 : 22 };
}

function edgeLabel({ edge, x, y }, lit, panel) {
  const [offsets, fields] = [offsetsOf(edge), fieldsOf(edge)];
  return button([h("span", offsets), fields && h("small", fields)], () => fill(panel, edgePanel(edge)), {
    class: lit ? "edge lit" : "edge",
    title: `${offsets}\n${fields}`.trim(),
    "aria-label": `${edge.to} waits for ${edge.from}: ${offsets}`,
    style: { left: `${x}px`, top: `${y}px` },
  });
}
