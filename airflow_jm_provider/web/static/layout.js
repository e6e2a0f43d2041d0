// Places boxes from left to right, in a shape that suits the frame. A box is {id, width, height}. An edge is {from, to},
// and may have a `label`, which is {width, height}.
import { buildColumns, findLayers, reduceCrossings, sum } from "./columns.js";

/** A drawing is reshaped only while it would be shown smaller than this. */
const GOOD_SCALE = 0.9;
/** A split layer and a folded drawing are harder to follow, so each must win this much in scale to be chosen. */
const [SPLIT_COST, FOLD_COST] = [1.1, 1.3];
const [MOST_BANDS, BAND_GAP, TURN_ROOM] = [8, 44, 36];
const [PASSAGE_GAP, LABEL_MARGIN, MOST_STRETCH] = [5, 24, 100];
/** Where the frame has height to spare, rows are moved up to this much further apart. */
const MOST_SPARE_GAP = 34;

/**
 * Gives each box its `x` and `y`, each label the `x` and `y` of its middle, and each edge the points that it passes (`via`).
 * To fill the `frame`, a tall layer is split into several columns, and a long drawing is folded into bands, like lines of text.
 * Returns the rectangle that holds it all.
 */
export function layOut(boxes, edges, options) {
  const graph = findLayers(boxes, edges);
  const { maxHeight, bandCount, spareGap } = options.frame ? chooseShape(graph, edges, options) : { maxHeight: Number.MAX_VALUE, bandCount: 1, spareGap: 0 };
  const ordered = buildColumns(graph, maxHeight, options.rowGap);
  reduceCrossings(ordered, graph.links);
  const rowGap = options.rowGap + spareGap;
  const columns = measureColumns(ordered, graph, edges, { ...options, rowGap });
  let top = 0;
  for (const band of fold(columns, bandCount)) top = placeBand(band, top, (stop) => roomOf(stop, rowGap)) + BAND_GAP;
  const slots = routeEdges(graph, edges, columns, rowGap);
  const passed = edges.flatMap((edge) => edge.via).map(({ x, y, turnsAt }) => ({ x, y: turnsAt ?? y, width: 0, height: 0 }));
  const labels = slots.map(({ x, y, width, height }) => ({ x: x - width / 2, y: y - height / 2, width, height }));
  return boundsOf([...boxes, ...labels, ...passed], bandCount > 1 || edges.some(isLoop) ? TURN_ROOM : 0);
}

/** How well these boxes would fill the frame: the scale at which they would be shown, less the cost of splitting and folding. */
export const rateLayout = (boxes, edges, options) => chooseShape(findLayers(boxes, edges), edges, options).score;

const isLoop = (edge) => edge.from === edge.to;
const roomOf = (stop, rowGap) => (stop.id ? stop.height + rowGap : PASSAGE_GAP);
const boxOf = (graph, id) => graph.layers.flat().find((box) => box.id === id);

/** Each column with its width, its height, and the gap after it, which is wide enough for the labels in it. */
function measureColumns(columns, graph, edges, { columnGap, rowGap }) {
  const sizes = columns.map((stops) => ({ stops, width: Math.max(...stops.map((stop) => stop.width)), height: sum(stops, (stop) => roomOf(stop, rowGap)), gap: columnGap }));
  const labelled = [...graph.links.map((link) => [link.edge, link.stops[labelledStop(link)]]), ...edges.filter(isLoop).map((edge) => [edge, boxOf(graph, edge.from)])];
  for (const [{ label }, { column }] of labelled) if (label) sizes[column].gap = Math.max(sizes[column].gap, label.width + 2 * LABEL_MARGIN);
  return sizes;
}

/** The scale at which a drawing of this size fills the frame. */
export const scaleToFit = (size, frame) => Math.min(frame.width / size.width, frame.height / size.height);

/** The smallest rectangle around some others, with a margin to the left and the right. */
export function boundsOf(rectangles, margin = 0) {
  const [x, y] = [Math.min(...rectangles.map((each) => each.x)) - margin, Math.min(...rectangles.map((each) => each.y))];
  const [right, bottom] = [Math.max(...rectangles.map((each) => each.x + each.width)) + margin, Math.max(...rectangles.map((each) => each.y + each.height))];
  return { x, y, width: right - x, height: bottom - y };
}

/** Tries ever lower columns and ever more bands, and returns the pair with which the drawing can be shown largest. */
function chooseShape(graph, edges, options) {
  const { frame, rowGap } = options;
  const tallest = Math.max(...graph.layers.map((layer) => sum(layer, (box) => box.height + rowGap)));
  let best = { score: 0 };
  for (let maxHeight = tallest; maxHeight === tallest || maxHeight > frame.height * 0.7; maxHeight *= 0.88) {
    const columns = measureColumns(buildColumns(graph, maxHeight, rowGap), graph, edges, options);
    for (let bandCount = 1; bandCount <= Math.min(MOST_BANDS, Math.ceil(columns.length / 3)); bandCount++) {
      const bands = fold(columns, bandCount);
      const width = Math.max(...bands.map(widthOf)) + (bandCount > 1 ? 2 * TURN_ROOM : -columns.at(-1).gap);
      const height = sum(bands, (band) => heightOf(band) + BAND_GAP) - BAND_GAP;
      const scale = scaleToFit({ width, height }, frame);
      const score = Math.min(GOOD_SCALE, scale) / (maxHeight < tallest ? SPLIT_COST : 1) / (bandCount > 1 ? FOLD_COST : 1);
      if (score <= best.score) continue;
      const rows = sum(bands, (band) => Math.max(...band.map((column) => column.stops.filter((stop) => stop.id).length)));
      const spareGap = bandCount > 1 ? 0 : Math.min(MOST_SPARE_GAP, Math.max(0, (frame.height / Math.min(1, scale) - height) / rows));
      best = { score, maxHeight, bandCount, spareGap };
    }
  }
  return best;
}

const widthOf = (band) => sum(band, (column) => column.width + column.gap);
const heightOf = (band) => Math.max(...band.map((column) => column.height));
const gapMiddle = (column) => column.x + column.width + column.gap / 2;
const middleOf = (stop) => stop.y + stop.height / 2;

/** Cuts the columns into bands of about the same width. */
function fold(columns, bandCount) {
  const share = widthOf(columns) / bandCount;
  let passed = 0;
  const bandOf = ({ width, gap }) => Math.floor(((passed += width + gap) - (width + gap) / 2) / share);
  return [...Map.groupBy(columns, bandOf).values()];
}

/** Places the columns of one band below `top`, each box as level with its neighbours as there is room for. Returns the band's bottom. */
function placeBand(band, top, roomOf) {
  const bottom = top + heightOf(band);
  let x = 0;
  for (const column of band) {
    Object.assign(column, { x, bottom, endsBand: column === band.at(-1) });
    x += column.width + column.gap;
    for (const stop of column.stops) Object.assign(stop, { x: column.x, y: (top + bottom) / 2 });
    spread(column.stops, roomOf, top, bottom);
  }
  const inBand = new Set(band.flatMap((column) => column.stops));
  for (const column of [band, band.toReversed(), band, band.toReversed(), band].flat()) {
    for (const stop of column.stops) {
      const neighbours = [...stop.before, ...stop.after].filter((other) => inBand.has(other));
      if (neighbours.length) stop.y = sum(neighbours, (other) => other.y) / neighbours.length;
    }
    spread(column.stops, roomOf, top, bottom);
  }
  for (const column of band) {
    // Up to here `y` was the middle. Boxes of one width make a column easier to scan.
    for (const stop of column.stops) stop.y -= stop.height / 2;
    for (const stop of column.stops) if (column.width - stop.width <= MOST_STRETCH) stop.width = column.width;
  }
  return bottom;
}

/** The number of the stop after which a link's label stands. That is where it no longer shares its line with other links. */
const labelledStop = (link) => (link.fansOut ? link.stops.length - 2 : 0);

/**
 * Gives each edge its `via`. In a gap that holds labels, every line gets a slot of its own, so that a label lies on its own line only.
 * A label is the slot of its edge. Returns all slots.
 */
function routeEdges(graph, edges, columns, rowGap) {
  const slots = columns.map(() => []);
  const addSlot = (slot, { column }, y) => slots[column][slots[column].push(Object.assign(slot, { x: gapMiddle(columns[column]), y })) - 1];
  const slotBetween = (left, right, label) => {
    const shared = !label && slots[left.column].find((slot) => slot.left === left && slot.right === right);
    const y = columns[left.column].endsBand ? middleOf(left) : (middleOf(left) + middleOf(right)) / 2;
    return shared || addSlot(label || { left, right, width: 0, height: 0 }, left, y);
  };
  const slotsOf = new Map(graph.links.map((link) => [link, link.stops.slice(1).map((right, n) => slotBetween(link.stops[n], right, n === labelledStop(link) && link.edge.label))]));
  for (const edge of edges.filter(isLoop)) {
    const box = boxOf(graph, edge.from);
    edge.via = [{ x: box.x + box.width, y: middleOf(box), turnsAt: box.y - Math.min(rowGap / 2, 10) }];
    if (edge.label) addSlot(edge.label, box, box.y - 4);
  }
  for (const inGap of slots) spread(inGap.sort((a, b) => a.y - b.y), (slot) => slot.height + 4);

  const hasLabels = slots.map((inGap) => inGap.some((slot) => slot.height));
  for (const [{ edge, left, stops }, own] of slotsOf) {
    edge.pointsBack = edge.from !== left.id;
    edge.via = own.flatMap((slot, n) => {
      const [column, y] = [columns[stops[n].column], middleOf(stops[n])];
      const points = [...(n ? [{ x: column.x, y }] : []), { x: column.x + column.width, y, isExit: !n }];
      const reach = column.gap / 2 - LABEL_MARGIN;
      if (hasLabels[stops[n].column]) points.push({ x: slot.x - reach, y: slot.y }, { x: slot.x + reach, y: slot.y });
      // At the end of a band, the line turns and runs back below the band. The lowest line turns first.
      const fromBelow = (column.stops.length - column.stops.indexOf(stops[n])) / (column.stops.length + 1);
      if (column.endsBand) points.at(-1).turnsAt = column.bottom + BAND_GAP * fromBelow;
      return points;
    });
  }
  return slots.filter((_, n) => hasLabels[n]).flat();
}

/** Moves items, which are in order and whose `y` is their middle, as little as keeps them apart and between `top` and `bottom`. */
function spread(items, roomOf, top = -Infinity, bottom = Infinity) {
  const pileOf = (piled) => {
    const height = sum(piled, roomOf);
    let offset = 0;
    const wanted = sum(piled, (item) => item.y - ((offset += roomOf(item)) - roomOf(item) / 2)) / piled.length;
    return { piled, height, top: Math.max(top, Math.min(bottom - height, wanted)) };
  };
  const piles = [];
  for (const item of items) {
    let pile = pileOf([item]);
    while (piles.length && piles.at(-1).top + piles.at(-1).height > pile.top) pile = pileOf([...piles.pop().piled, ...pile.piled]);
    piles.push(pile);
  }
  for (let { top: y, piled } of piles) for (const item of piled) item.y = (y += roomOf(item)) - roomOf(item) / 2;
}

/** Places activities at the `position` that their author gave, spread just enough that no two overlap. Those without one go below. */
export function layOutAsWritten(boxes, edges) {
  const [placed, rest, gap] = [boxes.filter((box) => box.position), boxes.filter((box) => !box.position), 16];
  if (!placed.length) return layOut(boxes, edges, { columnGap: 36, rowGap: gap });
  let stretch = 1;
  for (const [n, a] of placed.entries()) {
    for (const b of placed.slice(0, n)) {
      const [dx, dy] = [Math.abs(a.position.x - b.position.x), Math.abs(a.position.y - b.position.y)];
      if (dx || dy) stretch = Math.max(stretch, Math.min((Math.max(a.width, b.width) + gap) / dx, (a.height + 8) / dy));
    }
  }
  for (const box of placed) Object.assign(box, { x: box.position.x * stretch, y: box.position.y * stretch });
  const { x, y, height } = boundsOf(placed);
  rest.forEach((box, n) => Object.assign(box, { x: x + sum(rest.slice(0, n), (other) => other.width + gap), y: y + height + gap }));
  for (const edge of edges) edge.via = [];
  return boundsOf(boxes);
}
