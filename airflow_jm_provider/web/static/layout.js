// Places boxes in columns from left to right. A box is {id, width, height} and an edge is {from, to}.

const GAP = 22;

/** Gives each box its x and y, and each edge the points that it passes on its way. Returns the size of it all. */
export function layered(boxes, edges, columnGap) {
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const forward = rank(boxes, edges, byId);
  const columns = [];
  const place = (box) => (columns[box.rank] ??= []).push(box);
  for (const box of boxes) {
    box.before = [];
    place(box);
  }
  for (const edge of edges) edge.via = [];
  for (const edge of forward) {
    // A long edge reserves a place in each column that it crosses, so that it runs between the boxes.
    let last = byId.get(edge.from);
    while (last.rank + 1 < byId.get(edge.to).rank) {
      last = { rank: last.rank + 1, width: 0, height: 0, before: [last] };
      edge.via.push(last);
      place(last);
    }
    byId.get(edge.to).before.push(last);
  }
  const heightOf = (column) => column.reduce((sum, box) => sum + box.height + GAP, -GAP);
  const height = Math.max(0, ...columns.map(heightOf));
  let x = 0;
  for (const column of columns) {
    const middle = ({ before }) => before.reduce((sum, box) => sum + box.y + box.height / 2, 0) / (before.length || 1);
    const width = Math.max(...column.map((box) => box.width));
    let y = (height - heightOf(column)) / 2;
    for (const box of column.sort((a, b) => middle(a) - middle(b))) {
      Object.assign(box, { x, y, columnWidth: width });
      y += box.height + GAP;
    }
    x += width + columnGap;
  }
  return { width: Math.max(0, x - columnGap), height };
}

/** Each box goes one column past its last parent. Returns the edges that close no loop. */
function rank(boxes, edges, byId) {
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  const forward = [];
  for (const box of boxes) box.rank = undefined;
  const visit = (box) => {
    if (box.rank !== undefined) return;
    box.rank = null;
    let column = 0;
    for (const edge of incoming.get(box.id) ?? []) {
      const parent = byId.get(edge.from);
      visit(parent);
      if (parent.rank === null) continue;
      forward.push(edge);
      column = Math.max(column, parent.rank + 1);
    }
    box.rank = column;
  };
  boxes.forEach(visit);
  return forward;
}

/** The author's own positions, spread just enough that no two boxes overlap. Boxes without one go below. */
export function positioned(boxes, edges) {
  const [placed, rest] = [boxes.filter((box) => box.position), boxes.filter((box) => !box.position)];
  if (!placed.length) return layered(boxes, edges, 36);
  let spread = 1;
  for (const [n, a] of placed.entries()) {
    for (const b of placed.slice(0, n)) {
      const [dx, dy] = [Math.abs(a.position.x - b.position.x), Math.abs(a.position.y - b.position.y)];
      if (dx || dy) spread = Math.max(spread, Math.min((a.width + GAP) / dx, (a.height + 8) / dy));
    }
  }
  const [left, top] = ["x", "y"].map((axis) => Math.min(...placed.map((box) => box.position[axis])));
  for (const box of placed) Object.assign(box, { x: (box.position.x - left) * spread, y: (box.position.y - top) * spread });
  const bottom = Math.max(...placed.map((box) => box.y + box.height)) + GAP;
  rest.forEach((box, n) => Object.assign(box, { x: n * (box.width + GAP), y: bottom }));
  for (const edge of edges) edge.via = [];
  return { width: Math.max(...boxes.map((box) => box.x + box.width)), height: Math.max(...boxes.map((box) => box.y + box.height)) };
}

/** Moves labels, each {x, y, height} by its middle, up and down as little as keeps those of one column apart. */
export function apart(labels) {
  for (const column of Map.groupBy(labels, (label) => label.x).values()) {
    const piles = [];
    for (const label of column.sort((a, b) => a.y - b.y)) {
      let pile = pileOf([label]);
      while (piles.length && piles.at(-1).bottom > pile.top) pile = pileOf([...piles.pop().labels, ...pile.labels]);
      piles.push(pile);
    }
    for (let { top, labels: piled } of piles) for (const label of piled) label.y = (top += label.height) - label.height / 2;
  }
  return labels;
}

function pileOf(labels) {
  const sum = (key) => labels.reduce((total, label) => total + label[key], 0);
  const top = sum("y") / labels.length - sum("height") / 2;
  return { labels, top, bottom: top + sum("height") };
}

const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, weight = 400) {
  ruler.font = `${weight} 14px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}
