// The graph around one pipeline, with a panel for whatever is selected.
import { actions, heading, showCode, strip, typeBadge } from "./actions.js";
import { get } from "./api.js";
import { arrows, at, canvas, course } from "./canvas.js";
import { badge, button, count, facts, failure, fill, h, labelled, loading, notice, select } from "./dom.js";
import { airflowLink } from "./host.js";
import { layered, positioned } from "./layout.js";

const BOX = { width: 224, height: 64 };
const PART = { width: 168, height: 40 };
const PADDING = 14;
const LEVELS = [0, 1, 2, 3, 5, 10, 50].map((n) => [n, n === 50 ? "all" : n]);

export function graphView(dagId) {
  const surface = canvas(`The graph around ${dagId}`);
  const [panel, messages] = [h("aside.panel", { "aria-label": "Details" }, loading()), h("div")];
  const [nodes, edges, details, opened] = [new Map(), new Map(), new Map(), new Set()];
  const levels = { up: 1, down: 1 };
  let selected = dagId;

  const guarded = (action) => async (...values) => {
    try {
      fill(messages);
      await action(...values);
      draw();
    } catch (error) {
      fill(messages, failure(error, () => guarded(action)(...values)));
      if (!nodes.size) fill(panel);
    }
  };
  const detailOf = async (id) => details.get(id) ?? details.set(id, await get(["pipelines", id])).get(id);

  async function add(dag, wanted, replace) {
    const found = await get("graph", { dag, ...wanted });
    if (replace) nodes.clear();
    for (const node of found.nodes) nodes.set(node.dagId, node);
    for (const edge of found.edges) edges.set(`${edge.from} ${edge.to}`, edge);
    if (found.truncated) fill(messages, notice("Only the nearest 300 pipelines are shown. Expand from one of them to see more."));
  }

  async function pick(id) {
    const node = nodes.get(id);
    const row = node.type === "external" ? node : await detailOf(id);
    selected = id;
    const more = (label, side, wanted) => {
      const far = side === "to" ? "from" : "to";
      const unseen = [...edges.values()].filter((edge) => edge[side] === id && !nodes.has(edge[far])).length;
      const expand = guarded(() => add(id, wanted).then(() => pick(id)));
      return unseen > 0 && button(`Show ${count(unseen, `more ${label}`)}`, expand, { "data-key": label });
    };
    const tools = row.activities && [more("parent", "to", { up: 1, down: 0 }), more("child pipeline", "from", { up: 0, down: 1 })];
    fill(panel, nodePanel(row, tools, id === dagId));
  }

  const toggle = guarded(async (id) => {
    if (!opened.delete(id)) opened.add(id);
    await pick(id);
  });
  const reload = guarded(() => add(dagId, levels, true).then(() => pick(dagId)));

  function draw() {
    const boxes = new Map([...nodes.keys()].map((id) => [id, opened.has(id) ? openBox(details.get(id)) : { id, ...BOX }]));
    const shown = [...edges.values()].filter((edge) => boxes.has(edge.from) && boxes.has(edge.to));
    const size = layered([...boxes.values()], shown, 150);
    const end = (id, task) => {
      const [box, part] = [boxes.get(id), boxes.get(id).parts?.get(task)];
      return part ? { ...part, x: box.x + PADDING + part.x, y: box.y + BOX.height + part.y } : box;
    };
    const lines = shown.map((edge) => edge.waits.map((wait) => course(end(edge.from, wait.activity), end(edge.to, wait.checker), edge.via)));
    const labels = shown.map((edge) => edgeLabel(edge, course(boxes.get(edge.from), boxes.get(edge.to), edge.via), panel));
    surface.draw({ ...size, focus: boxes.get(selected) }, [...boxes.values()].map(card), arrows(lines.flat()), labels);
  }

  function card(box) {
    const node = nodes.get(box.id);
    const parts = node.nodeCount ? `${count(node.fieldCount, "field")}, ${count(node.nodeCount, "node")}` : node.activityCount && count(node.activityCount, "task");
    const head = button(
      [h("strong", h("span.cell", { "data-state": node.recent?.[0]?.state ?? "none" }), node.name), h("small", typeBadge(node), " ", parts)],
      guarded(() => pick(box.id)),
      { class: "head", title: box.id, "data-key": box.id, "aria-pressed": String(box.id === selected) },
    );
    const opener = node.type !== "external" && button(box.parts ? "−" : "+", () => toggle(box.id), {
      class: "opener",
      "data-key": `open ${box.id}`,
      "aria-expanded": String(Boolean(box.parts)),
      "aria-label": `${node.nodeCount ? "Nodes" : "Activities"} of ${box.id}`,
    });
    const inside = box.parts && h(
      "div.inside",
      { style: { left: `${PADDING}px`, top: `${BOX.height}px` } },
      arrows(box.links.map((link) => course(box.parts.get(link.from), box.parts.get(link.to), link.via))),
      [...box.parts.values()].map((part) =>
        button([h("span", part.id), h("small", part.type)], () => fill(panel, partPanel(details.get(box.id), part)), { class: "part", title: part.id, style: at(part) }),
      ),
    );
    return h(`div.box.${box.id === selected ? "selected" : ""}.${node.type === "external" ? "external" : ""}`, { style: at(box) }, head, opener, inside);
  }

  const chooser = (label, side) => labelled(label, select(LEVELS, 1, (value) => reload((levels[side] = value))));
  reload();
  return h("div.fullheight", heading(dagId, "Graph", chooser("Parent levels", "up"), chooser("Child levels", "down")), messages, h("div.split", surface.element, panel));
}

function openBox(detail) {
  const parts = detail.activities.map((activity) => ({ ...activity, id: activity.name, ...PART }));
  const links = parts.flatMap((part) => part.after.map((from) => ({ from, to: part.id })));
  const { width, height } = positioned(parts, links);
  const size = { width: Math.max(BOX.width, width + 2 * PADDING), height: height + BOX.height + PADDING };
  return { id: detail.dagId, ...size, links, parts: new Map(parts.map((part) => [part.id, part])) };
}

function edgeLabel(edge, points, panel) {
  const [[x1, y1], [x2, y2]] = points;
  const fields = [...new Set(edge.waits.flatMap((wait) => wait.fields))];
  const offsets = [...new Set(edge.waits.map((wait) => wait.offsets))].join(", ");
  const waits = edge.waits.map((wait) =>
    facts([["Checker", wait.checker || "none"], ["Waits for", wait.activity ?? "the whole run"], ["Offsets", wait.offsets], ["Fields", wait.fields.join(", ")]]),
  );
  return button([h("span", offsets), fields.length > 0 && h("small", fields.join(", "))], () => fill(panel, h("h2", `${edge.from} → ${edge.to}`), waits), {
    class: "edge",
    title: [offsets, ...fields].join("\n"),
    "aria-label": `${edge.to} waits for ${edge.from}: ${offsets}`,
    style: { left: `${(x1 + x2) / 2}px`, top: `${(y1 + y2) / 2 - (x2 > x1 ? 0 : 68)}px` },
  });
}

function nodePanel(row, tools, central) {
  if (row.type === "external") return [h("h2", row.dagId), h("p.muted", "It runs in another deployment, or it does not exist.")];
  return [
    h("h2", row.dagId),
    h("p", typeBadge(row), row.paused && [" ", badge("paused")], " ", row.displayName),
    row.description && h("p.muted", row.description),
    facts([
      ["Schedule", row.schedule && [h("code", row.schedule), ` ${row.timezone}`]],
      ["Recent cycles", row.recent.length > 0 && strip(row)],
      ["Owners", row.owners.join(", ")],
      ["Priorities", row.priorities.join(", ")],
      ["Business unit", row.businessUnit],
      ["Key", row.table?.primaryKey.join(", ")],
      ["File", row.file],
    ]),
    h("div.toolbar", tools),
    h("div.links", actions(row, !central)),
  ];
}

function partPanel(row, part) {
  const node = row.table?.nodes.find(({ task }) => task === part.id);
  return [
    h("h2", part.id),
    facts([
      ["Of", row.dagId],
      ["Type", part.type],
      ["After", part.after.join(", ")],
      ["Waits for", part.waits.length > 0 && part.waits.map((wait) => h("div", wait))],
      ["Physical table", node?.physical],
      ["Fields", node?.fields.join(", ")],
    ]),
    h("div.links", node && button("Materialisation code", () => showCode(row.dagId, part.id)), airflowLink(["dags", row.dagId, "tasks", part.id], "Instances and logs")),
  ];
}
