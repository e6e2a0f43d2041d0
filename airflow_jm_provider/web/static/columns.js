// Decides which column each box of a graph stands in, and the order within each column. layout.js turns that into pixels.

const SWEEPS = 12;

export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/**
 * Puts the boxes in layers, each box to the right of its parents.
 * Returns the layers, and a link {edge, left, right} for each edge between two boxes. In a loop, one link is turned round:
 * if possible, that of an edge which `looksBack` to earlier cycles.
 */
export function findLayers(boxes, edges) {
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const outgoing = Map.groupBy(edges, (edge) => edge.from);
  const closesLoop = (edge) => {
    const reached = new Set([edge.to]);
    for (const id of reached) for (const next of outgoing.get(id) ?? []) reached.add(next.to);
    return reached.has(edge.from);
  };
  const links = edges.filter((edge) => edge.from !== edge.to).map((edge) => ({ edge, left: byId.get(edge.from), right: byId.get(edge.to) }));
  const turnRound = (link) => Object.assign(link, { left: link.right, right: link.left });
  links.filter(({ edge }) => edge.looksBack && closesLoop(edge)).forEach(turnRound);

  const [incoming, parentsFirst, entered] = [Map.groupBy(links, (link) => link.right), new Set(), new Set()];
  const visit = (box) => {
    if (entered.has(box)) return;
    entered.add(box);
    for (const link of incoming.get(box) ?? []) {
      visit(link.left);
      if (!parentsFirst.has(link.left)) turnRound(link);
    }
    parentsFirst.add(box);
  };
  boxes.forEach(visit);

  for (const box of boxes) Object.assign(box, { parents: [], children: [] });
  for (const { left, right } of links) {
    left.children.push(right);
    right.parents.push(left);
  }
  for (const box of parentsFirst) box.layer = Math.max(0, ...box.parents.map((parent) => parent.layer + 1));
  // A box moves up to its nearest child if that shortens more edges than it lengthens.
  for (const box of [...parentsFirst].reverse()) {
    if (box.children.length > box.parents.length) box.layer = Math.min(...box.children.map((child) => child.layer - 1));
  }
  const layers = [...Map.groupBy(boxes, (box) => box.layer)].sort(([a], [b]) => a - b).map(([, layer]) => layer);
  return { layers, links };
}

/**
 * The columns of a drawing. A layer whose boxes are together taller than `maxHeight` is split into several columns.
 * Each link gets its `stops`: its left box, a passage in each column that it crosses, and its right box.
 */
export function buildColumns({ layers, links }, maxHeight, rowGap) {
  const columns = layers.flatMap((layer) => {
    const parts = Math.min(layer.length, Math.ceil(sum(layer, (box) => box.height + rowGap) / maxHeight));
    // Boxes with more children go to the right, so that fewer edges must pass the other parts.
    const balance = (box) => box.children.length - box.parents.length;
    const sorted = layer.toSorted((a, b) => balance(a) - balance(b) || a.id.localeCompare(b.id));
    return [...Map.groupBy(sorted, (_, n) => Math.floor((n * parts) / layer.length)).values()];
  });
  columns.forEach((column, n) => column.forEach((box) => (box.column = n)));

  // The edges that leave one box, or that enter one, share their passages. So a hub needs one line through a column, not sixty.
  const passages = new Map();
  for (const link of links) {
    const { left, right } = link;
    link.fansOut = left.children.length >= right.parents.length;
    link.stops = [left];
    for (let column = left.column + 1; column < right.column; column++) {
      const key = link.fansOut ? `${column} from ${left.id}` : `${column} to ${right.id}`;
      if (!passages.has(key)) {
        passages.set(key, { column, width: 0, height: 0 });
        columns[column].push(passages.get(key));
      }
      link.stops.push(passages.get(key));
    }
    link.stops.push(right);
  }
  return columns;
}

/** Reorders each column so that few edges cross, and gives each box and passage its neighbours, `before` and `after`. */
export function reduceCrossings(columns, links) {
  for (const stop of columns.flat()) Object.assign(stop, { before: [], after: [] });
  for (const { stops } of links) {
    stops.slice(1).forEach((stop, n) => {
      if (stop.before.includes(stops[n])) return;
      stop.before.push(stops[n]);
      stops[n].after.push(stop);
    });
  }
  const number = (column) => column.forEach((stop, n) => (stop.row = (n + 0.5) / column.length));
  columns.forEach(number);
  let best = { crossings: Infinity };
  for (let sweep = 0; sweep < SWEEPS && best.crossings; sweep++) {
    const [side, inTurn] = sweep % 2 ? ["after", columns.toReversed()] : ["before", columns];
    for (const column of inTurn) {
      const meanRow = (stop) => (stop[side].length ? sum(stop[side], (other) => other.row) / stop[side].length : stop.row);
      number(column.sort((a, b) => meanRow(a) - meanRow(b)));
    }
    for (const column of inTurn) number(swapNeighbours(column));
    const crossings = sum(columns, (column) => sum([...column.entries()], ([n, upper]) => sum(column.slice(n + 1), (lower) => countCrossings(upper.after, lower.after))));
    if (crossings < best.crossings) best = { crossings, order: columns.map((column) => [...column]) };
  }
  columns.splice(0, columns.length, ...best.order);
}

/** Swaps two that stand next to each other wherever that removes crossings. */
function swapNeighbours(column) {
  const cost = (upper, lower) => countCrossings(upper.before, lower.before) + countCrossings(upper.after, lower.after);
  for (let start = 1; start < column.length; start++) {
    for (let n = start; n > 0 && cost(column[n], column[n - 1]) < cost(column[n - 1], column[n]); n--) {
      [column[n - 1], column[n]] = [column[n], column[n - 1]];
    }
  }
  return column;
}

/** How often the edges of an upper box cross those of a lower one, given where they end in the next column. */
function countCrossings(upperEnds, lowerEnds) {
  let crossings = 0;
  for (const upper of upperEnds) for (const lower of lowerEnds) if (upper.row > lower.row) crossings++;
  return crossings;
}
