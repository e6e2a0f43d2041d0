// The graph around one pipeline, with the states of one business date, and a panel for whatever is selected.
import { heading, recentCycles } from "./actions.js";
import { settings } from "./address.js";
import { get, getPipeline, region } from "./api.js";
import { arrange, drawGraph, stateOf, USUAL_WAIT } from "./boxes.js";
import { canvas } from "./canvas.js";
import { cycleDetails } from "./causes.js";
import { STATES } from "./cycles.js";
import { button, count, failure, fill, h, icon, labelled, loading, notice, select, toggleIn } from "./dom.js";
import { edgePanel, partPanel, pipelinePanel } from "./panels.js";

const DAY = 86400000;
const LEVELS = [0, 1, 2, 3, 5, 10, 50].map((n) => [n, n === 50 ? "all" : n]);
/** The names of more pipelines than this may not fit one URL. */
const NAMES_PER_REQUEST = 100;
const HINTS = { all: "", unusual: `An arrow with no label means “${USUAL_WAIT}”.`, none: "Select a box to see what its arrows mean." };

export function graphView(dagId) {
  const [values, remember] = settings({ up: 1, down: 1, date: "", select: dagId, open: [], parentsOf: [], childrenOf: [], wide: false });
  const surface = canvas(`The graph around ${dagId}`, () => nodes.size && rearrange());
  const [panel, messages, totals, hint] = [h("aside.panel", { "aria-label": "Details" }, loading()), h("div"), h("div.graph-totals"), h("small.hint")];
  const [nodes, edges, details] = [new Map(), new Map(), new Map()];
  let drawing, latestDate, states, refreshStates;
  let found = [];
  const chosenDate = () => values.date || latestDate;
  /** The states of another date are never shown under this one. */
  const cells = () => (states?.date === chosenDate() ? states.cells : undefined);

  /** Wraps an action so that its failure is shown, with a button to try again. */
  const showingFailure = (action) => async (...given) => {
    try {
      messages.querySelector(".error")?.remove();
      await action(...given);
    } catch (error) {
      fill(messages, failure(error, () => showingFailure(action)(...given)));
      if (!nodes.size) fill(panel);
    }
  };
  const loadDetails = async (id) => details.get(id) ?? details.set(id, await getPipeline(id)).get(id);

  async function load() {
    const expand = (ids, levels) => ids.map((dag) => get("graph", { dag, ...levels }).catch(() => ({ nodes: [], edges: [] })));
    const around = get("graph", { dag: dagId, up: values.up, down: values.down });
    const answers = await Promise.all([around, ...expand(values.parentsOf, { up: 1, down: 0 }), ...expand(values.childrenOf, { up: 0, down: 1 })]);
    const loaded = answers.flatMap((answer) => answer.nodes);
    await Promise.all(loaded.filter((node) => node.activityCount && values.open.includes(node.dagId)).map((node) => loadDetails(node.dagId)));
    nodes.clear();
    for (const node of loaded) nodes.set(node.dagId, node);
    for (const edge of answers.flatMap((answer) => answer.edges)) edges.set(`${edge.from} ${edge.to}`, edge);
    latestDate = answers[0].latestDate;
    dateInput.value = chosenDate();
    fill(messages, answers[0].truncated && notice("Only the nearest 300 pipelines are shown. To see more, select one and show its other parents or children."));
    if (!nodes.has(values.select)) remember({ select: dagId });
    rearrange();
    if (refreshStates) refreshStates();
    else refreshStates = region(totals, loadStates, showStates, () => 15000);
    await showPanel();
  }
  const reload = showingFailure((changes) => load(remember(changes)));

  async function loadStates() {
    const date = chosenDate();
    const parts = Map.groupBy(nodes.keys(), (_, n) => Math.floor(n / NAMES_PER_REQUEST)).values();
    const answers = await Promise.all([...parts].map((dag) => get(["graph", "states"], { dag, date })));
    return { date, cells: Object.assign({}, ...answers.map((answer) => answer.cells)), errors: [...new Set(answers.flatMap((answer) => answer.errors))] };
  }

  /** Colours the boxes, and returns a button for each state that goes through the boxes in that state. */
  function showStates(answer) {
    states = answer;
    draw();
    const byState = Map.groupBy(nodes.keys(), (id) => stateOf(nodes.get(id), answer.cells)?.state);
    const total = (state, ids) =>
      button([h("span.tile", { "data-state": state }, icon()), `${ids.length} ${state}`], () => goToNext(ids), { class: "total", title: `Go to the next box that is ${state}`, "data-key": state });
    return [["broken", ...STATES].filter((state) => byState.has(state)).map((state) => total(state, byState.get(state))), answer.errors.map((text) => notice(text))];
  }

  function rearrange() {
    const links = [...edges.values()].filter((edge) => nodes.has(edge.from) && nodes.has(edge.to));
    drawing = arrange([...nodes.values()], links, new Map(values.open.map((id) => [id, details.get(id)])), surface.frame());
    fill(hint, HINTS[drawing.style.labels]);
    surface.fit(drawing.bounds);
    draw();
  }

  function draw() {
    const openPanel = (content) => {
      setWide(false);
      fill(panel, content);
    };
    const showPart = (id, part) => openPanel(partPanel(details.get(id), part));
    const showEdge = (edge) => openPanel(edgePanel(edge));
    surface.draw(drawGraph(drawing, { selected: values.select, found, date: chosenDate(), cells: cells() }, { select: goTo, toggle, showPart, showEdge }));
  }

  const goTo = showingFailure((id) => {
    remember({ select: id });
    draw();
    const neighbours = drawing.edges.flatMap(({ from, to }) => (from === id ? [to] : to === id ? [from] : []));
    surface.reveal(drawing.boxes.get(id), neighbours.map((other) => drawing.boxes.get(other)));
    return showPanel();
  });
  const goToNext = (ids) => goTo(ids[(ids.indexOf(values.select) + 1) % ids.length]);

  const toggle = showingFailure(async (id) => {
    await loadDetails(id);
    remember({ open: toggleIn(values.open, id, !values.open.includes(id)) });
    rearrange();
    await goTo(id);
  });

  async function showPanel() {
    const [id, date] = [values.select, chosenDate()];
    const node = nodes.get(id);
    const row = node.type === "external" ? node : await loadDetails(id);
    if (values.select !== id) return;
    const relatives = (near, far, noun, key) => {
      const own = [...edges.values()].filter((edge) => edge[near] === id);
      const unseen = own.filter((edge) => !nodes.has(edge[far])).length;
      const more = unseen > 0 && node.type !== "external" && button(`Show ${count(unseen, `more ${noun}`)}`, () => reload({ [key]: toggleIn(values[key], id, true) }), { "data-key": key });
      return { more, links: own.map((edge) => ({ id: edge[far], edge, open: nodes.has(edge[far]) && (() => goTo(edge[far])) })) };
    };
    const hasCycles = node.frequency && !node.broken;
    const recent = hasCycles && h("div");
    if (recent) region(recent, () => get("recent", { dag: id }), (answer) => recentCycles(answer.recent[id]), () => 30000);
    fill(panel, pipelinePanel(row, {
      onDate: hasCycles && [date, cycleDetails({ targets: [id], from: date, to: date }, refreshStates).element],
      recent,
      parents: relatives("to", "from", "parent", "parentsOf"),
      children: relatives("from", "to", "child pipeline", "childrenOf"),
      isCentre: id === dagId,
    }));
  }

  /** Typing goes to the first box that matches, and Enter to the next. */
  function search(isNext) {
    if (!drawing) return;
    const text = searchInput.value.trim().toLowerCase();
    const matches = (node) => text && `${node.dagId} ${node.displayName ?? ""}`.toLowerCase().includes(text);
    found = [...nodes.values()].filter(matches).map((node) => node.dagId).sort((a, b) => a.length - b.length);
    fill(foundCount, text && (found.length ? `${found.length} found` : "none found"));
    if (!found.length) draw();
    else if (isNext) goToNext(found);
    else goTo(found[0]);
  }
  const foundCount = h("span.muted", { "aria-live": "polite" });
  const searchInput = h("input", { type: "search", placeholder: "Find a box", "aria-label": "Find a box", oninput: () => search(false), onkeydown: ({ key }) => key === "Enter" && search(true) });

  /** An empty date stands for the latest. */
  const chooseDate = showingFailure((date) => {
    if (!drawing) return;
    remember({ date });
    if (dateInput.value !== chosenDate()) dateInput.value = chosenDate();
    fill(totals);
    draw();
    refreshStates();
    return showPanel();
  });
  const dateInput = h("input", { type: "date", min: "1970-01-01", "aria-label": "Business date", onchange: () => dateInput.value && dateInput.checkValidity() && chooseDate(dateInput.value) });
  const stepDate = (days) => () => dateInput.value && chooseDate(new Date(Date.parse(dateInput.value) + days * DAY).toISOString().slice(0, 10));
  const dateTools = h(
    "span.toolbar.range",
    button("‹", stepDate(-1), { "aria-label": "The date before" }),
    dateInput,
    button("›", stepDate(1), { "aria-label": "The date after" }),
    button("Latest", () => chooseDate(""), { title: `The latest business date of ${dagId}` }),
  );

  const levels = (label, side) => labelled(label, select(LEVELS, values[side], (value) => reload({ [side]: value, parentsOf: [], childrenOf: [] })));
  function setWide(wide) {
    remember({ wide });
    panel.hidden = wide;
    fill(widen, wide ? "Show details" : "Hide details");
  }
  const widen = button("", () => setWide(!values.wide), { class: "widen" });
  setWide(values.wide);
  surface.element.append(hint, widen);
  showingFailure(load)();
  return h(
    "div.fullheight.graph",
    heading(dagId, "Graph", foundCount, searchInput, levels("Parent levels", "up"), levels("Child levels", "down")),
    messages,
    h("div.split", h("div.fullheight.grow", h("div.toolbar.graph-date", dateTools, totals), surface.element), panel),
  );
}
