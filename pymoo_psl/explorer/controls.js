// What the reader has set, what follows from it, and the controls that change it.

const startingChoices = () => ({
  weights: objectives.map(() => 0.5),
  entered: {},
  // A row that was picked stays chosen while the limits allow it.
  picked: null,
  logarithmic: objectives.map((column) => column.logarithmic),
  // The objective that the panels run along.
  along: 0,
});
// `update` adds the `limits`, the rows that are `allowed` and `inSight`, the `chosen` one, and the
// `problem` if none is.
const state = { ...startingChoices(), pins: [] };
const isLogarithmic = (column) => state.logarithmic[column.place] ?? column.logarithmic;

function update(changes, remembered = true) {
  Object.assign(state, changes);
  state.limits = limitsOf(state.entered);
  const fault = state.limits.find((limit) => limit.fault)?.fault;
  state.allowed = fault ? [] : withoutBeaten(within(state.limits));
  state.inSight = [...new Set([...frontRows, ...state.allowed])];
  fitAxes([...state.inSight, ...state.pins.map(({ row }) => row)]);
  state.problem = fault ?? (state.allowed.length ? "" : whyUnmet(state.limits));
  if (!state.problem && !sum(state.weights)) state.problem = "Every weight is zero. Raise at least one.";
  if (state.problem) state.chosen = null;
  else state.chosen = state.allowed.includes(state.picked) ? state.picked : choose(state.weights, state.allowed);
  for (const show of [showControls, showTable, showPanels]) show(state);
  drawSoon();
  if (remembered) remember();
}

const weigh = (weights) => ({ weights, picked: null });
const enter = (key, given) => update({ entered: { ...state.entered, [key]: given } });

function pick(row) {
  if (!state.allowed.includes(row)) return;
  // Only ratios matter, so leave the sliders around their middle, with room both ways.
  const factor = Math.min(objectives.length / 2, 1 / Math.max(...weightsOf(row)));
  update({ ...weigh(weightsOf(row).map((weight) => weight * factor)), picked: row });
}

// Browsers refuse to remember as often as a dragged slider reports.
const slide = (i, weight) => update(weigh(state.weights.map((old, j) => (j === i ? weight : old))), false);

function togglePin(row) {
  const others = state.pins.filter((pin) => pin.row !== row);
  const number = Math.max(0, ...others.map((pin) => pin.number)) + 1;
  update({ pins: others.length < state.pins.length ? others : [...others, { row, number }] });
}

function objectiveCard(column, i) {
  const card = byId("objective").content.firstElementChild.cloneNode(true);
  const [title, value, weight, share, best, log] = ["h3", ".value", ".weight", ".share", ".best", ".log"].map(
    (selector) => card.querySelector(selector),
  );
  const limit = limitField(column, column.maximized ? "least" : "most");
  best.before(limit);
  title.textContent = card.ariaLabel = column.name;
  card.querySelector(".sense").textContent = column.maximized ? "More is better" : "Less is better";
  weight.ariaLabel = `Weight on ${column.name}`;
  weight.oninput = () => slide(i, weight.valueAsNumber / 100);
  weight.onchange = remember;
  best.ariaLabel = best.title = `Best ${column.name} within the limits`;
  best.onclick = () => update(weigh(objectives.map((_, j) => Number(j === i))));
  log.ariaLabel = `Logarithmic axis for ${column.name}`;
  log.parentElement.hidden = !column.canBeLogarithmic;
  log.onchange = () => {
    resetView();
    update({ logarithmic: state.logarithmic.map((old, j) => (j === i ? log.checked : old)) });
  };
  const show = (state) => {
    const { weights, chosen } = state;
    value.textContent = chosen === null ? "–" : shownWithError(column, chosen);
    value.classList.toggle("estimate", chosen !== null && isPredicted(chosen));
    weight.value = 100 * weights[i];
    share.textContent = weight.ariaValueText = `${Math.round((100 * weights[i]) / (sum(weights) || 1))}%`;
    log.checked = isLogarithmic(column);
    limit.show(state);
  };
  return Object.assign(card, { show });
}

const controls = [...objectives.map(objectiveCard), ...(source?.labels.length > 1 ? [optionField(source)] : [])];

function showControls(state) {
  const { allowed, inSight, chosen, problem, pins } = state;
  for (const control of controls) control.show(state);
  const [count, total] = [allowed, inSight].map((rows) => rows.length.toLocaleString("en"));
  const predicted = chosen !== null && isPredicted(chosen) ? ". The chosen one is predicted, not evaluated." : "";
  byId("status").textContent = problem || `Solutions within the limits: ${count} of ${total}${predicted}`;
  byId("toolbar").classList.toggle("problem", Boolean(problem));
  byId("pin").textContent = pins.some(({ row }) => row === chosen) ? "Unpin chosen" : "Pin chosen";
  byId("pin").disabled = chosen === null;
  byId("download-table").disabled = chosen === null && !pins.length;
  byId("download-all").disabled = !allowed.length;
}

function draw() {
  drawPanels(state);
  return drawChart(state);
}

// A dragged slider reports more often than the chart can be drawn.
let frame = 0;
function drawSoon() {
  cancelAnimationFrame(frame);
  chart.ariaBusy = "true";
  const asked = (frame = requestAnimationFrame(() => draw().then(() => (chart.ariaBusy = String(frame !== asked)))));
}

// The choices go into the browser's history, so they survive going back and reloading.
function remember() {
  const choices = Object.fromEntries([...Object.keys(startingChoices()), "pins"].map((key) => [key, state[key]]));
  try {
    history.replaceState({ page: contents.fingerprint, choices }, "");
  } catch {
    // A notebook's frame has no history of its own.
  }
}

function showReport() {
  byId("summary").textContent = contents.summary;
  byId("verdict").textContent = contents.verdict;
  byId("notes").append(...contents.notes.map((note) => element("p", { className: "note" }, note)));
  for (const [label, text] of contents.report) {
    byId("report").append(element("dt", { className: label.startsWith(" ") ? "part" : "" }, label), element("dd", {}, text));
  }
  byId("legend").hidden = !everyRow.some(isPredicted);
}

byId("objectives").append(...controls);
byId("reset").onclick = () => {
  resetView();
  byId("find").value = "";
  update(startingChoices());
};
byId("pin").onclick = () => togglePin(state.chosen);
byId("download-table").onclick = () => download(csvOfTable(state), "chosen.csv");
byId("download-all").onclick = () => download(contents.csvHeader + state.allowed.map(csvLine).join(""), "solutions.csv");
// Paper has another width than the screen, and printing waits for no frame.
for (const [event, width] of [["beforeprint", "640px"], ["afterprint", ""]]) {
  addEventListener(event, () => {
    chart.style.width = width;
    draw();
  });
}
addEventListener("resize", drawSoon);

showReport();
update(history.state?.page === contents.fingerprint ? history.state.choices : {});
