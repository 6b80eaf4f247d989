// The page's state, and the controls that change it.

const byId = (id) => document.getElementById(id);
// `pins` maps a row to its number. `problem` says why `chosen` is null.
const state = { weights: [], limits: [], allowed: [], chosen: null, problem: "", pins: new Map() };
const tabled = () => [...new Set([state.chosen, ...state.pins.keys()])].filter((row) => row !== null);

const cards = objectives.map((i) => {
  const card = byId("objective").content.firstElementChild.cloneNode(true);
  const [title, value, weight, share, limit, best] = ["h3", ".value", ".weight", ".share", ".limit", ".best"].map(
    (selector) => card.querySelector(selector),
  );
  title.textContent = card.ariaLabel = names[i];
  weight.ariaLabel = `Weight on ${names[i]}`;
  limit.ariaLabel = `${names[i]} at most`;
  limit.placeholder = extents[i].map((end) => format(end, 3, i)).join(" to ");
  best.ariaLabel = best.title = `Best ${names[i]} within the limits`;
  weight.oninput = () => setWeights(state.weights.map((old, j) => (j === i ? weight.valueAsNumber / 100 : old)));
  limit.oninput = update;
  best.onclick = () => setWeights(unitWeights(i));
  byId("objectives").append(card);
  return { value, weight, share, limit };
});

function setWeights(weights) {
  state.weights = weights;
  update();
}

function pick(row) {
  if (!state.allowed.includes(row)) return;
  // Only ratios matter, so leave the sliders around their middle, with room both ways.
  const factor = Math.min(nObjectives / 2, 1 / Math.max(...weightsOf(row)));
  setWeights(weightsOf(row).map((weight) => weight * factor));
}

function step(direction) {
  pick(state.allowed[state.allowed.indexOf(state.chosen) + direction]);
}

// Redrawing the table removes the button that had the focus, so both of these pass it on.
function recall(row) {
  pick(row);
  byId("scroller").focus();
}

function unpin(row) {
  state.pins.delete(row);
  update();
  byId("scroller").focus();
}

function reset() {
  for (const { limit } of cards) limit.value = "";
  setWeights(objectives.map(() => 0.5));
}

function findProblem() {
  const unreadable = cards.findIndex(({ limit }) => limit.validity.badInput);
  if (unreadable >= 0) return `The limit on ${names[unreadable]} is not a number.`;
  if (!state.allowed.length) return whyUnmet(state.limits);
  return sum(state.weights) > 0 ? "" : "Every weight is zero. Raise at least one.";
}

function update() {
  state.limits = cards.map(({ limit }) => (limit.value === "" ? Infinity : limit.valueAsNumber));
  state.allowed = within(state.limits);
  state.problem = findProblem();
  state.chosen = state.problem ? null : choose(state.weights, state.allowed);
  drawControls(state);
  drawTable(state, recall, unpin);
  drawChartSoon();
}

function drawControls({ weights, allowed, chosen, problem, pins }) {
  cards.forEach(({ value, weight, share }, i) => {
    value.textContent = chosen === null ? "–" : format(rows[chosen][i], 5, i);
    weight.value = 100 * weights[i];
    share.textContent = weight.ariaValueText = `${Math.round((100 * weights[i]) / (sum(weights) || 1))}%`;
  });
  const [count, total] = [allowed, rows].map((list) => list.length.toLocaleString("en"));
  byId("status").textContent = problem || `Solutions within the limits: ${count} of ${total}`;
  byId("status").classList.toggle("problem", Boolean(problem));
  byId("pin").textContent = pins.has(chosen) ? "Unpin chosen" : "Pin chosen";
  byId("pin").disabled = chosen === null;
  byId("download-table").disabled = !tabled().length;
  byId("download-all").disabled = !allowed.length;
}

// A dragged slider reports more often than the chart can be drawn.
let frame = 0;
function drawChartSoon() {
  cancelAnimationFrame(frame);
  chart.ariaBusy = "true";
  frame = requestAnimationFrame(() => drawChart(state).then(() => (chart.ariaBusy = "false")));
}

byId("reset").onclick = reset;
byId("pin").onclick = () => {
  const { pins, chosen } = state;
  if (!pins.delete(chosen)) pins.set(chosen, Math.max(0, ...pins.values()) + 1);
  update();
};
byId("download-table").onclick = () => download(tabled(), "chosen.csv");
byId("download-all").onclick = () => download(state.allowed, "solutions.csv");
byId("notes").append(...contents.notes.map((note) => element("p", { className: "note" }, note)));

reset();
drawChart(state).then(() => listenToChart(pick, step));
