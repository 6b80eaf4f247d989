// The chart of the front: drawing it, and choosing on it by mouse, finger and keys.

// In pixels: how far from a solution a press may be, and how far it may move without being a drag.
const REACH = 30;
const SLIP = { mouse: 4, other: 12 };
const byTouch = matchMedia("(pointer: coarse)").matches;

const hasWebgl = () => Boolean(document.createElement("canvas").getContext("webgl"));
const view = objectives.length === 2 ? plane : objectives.length === 3 && hasWebgl() ? space : parallel;
chart.className = view === plane ? "plane" : view === space ? "space" : "parallel";
chart.style.setProperty("--objectives", objectives.length);
byId("chart-help").textContent = `${view.help} ${byTouch ? "" : view.mouseHelp}`;

const tooltips = everyRow.map((row) => {
  const lines = objectives.map((column) => `${shortened(column.name, 32)}: ${shownWithError(column, row)}`);
  return [...lines, ...(isPredicted(row) ? ["predicted"] : [])].map(svgText).join("<br>");
});

// Plotly keeps the reader's zoom until this number changes.
let viewNumber = 1;
const resetView = () => viewNumber++;

// The layers of rows, from the back to the front.
function layersOf({ allowed, chosen, pins }) {
  const isAllowed = new Set(allowed);
  return [
    { name: "excluded", members: frontRows.filter((row) => !isAllowed.has(row)), size: 5 },
    { name: "predicted", members: allowed.filter(isPredicted), size: 6 },
    { name: "front", members: allowed.filter((row) => !isPredicted(row)), size: 6 },
    { name: "pinned", members: pins.map(({ row }) => row), size: 11, tags: pins.map(({ number }) => String(number)) },
    { name: "chosen", members: chosen === null ? [] : [chosen], size: 14, tags: [""] },
  ].map((layer) => ({ ...layer, color: colour(layer.name) }));
}

function drawChart(state) {
  const traces = layersOf(state).map((layer) => {
    const trace = view.trace(layer);
    return {
      ...trace,
      name: layer.name,
      hovertext: trace.customdata.map((row) => tooltips[row] ?? ""),
      // A tap would leave the tooltip standing.
      hoverinfo: layer.name === "excluded" || byTouch ? "skip" : "text",
      textfont: { color: layer.color, size: 14 },
    };
  });
  const layout = {
    ...view.layout(state, chart.layout?.uirevision !== viewNumber),
    width: chart.clientWidth,
    height: chart.clientHeight,
    font: { family: "system-ui, sans-serif", size: 13, color: colour("ink") },
    showlegend: false,
    // A finger that drags over a flat chart means to scroll the page.
    dragmode: byTouch ? false : "zoom",
    hovermode: "closest",
    uirevision: viewNumber,
  };
  return Plotly.react(chart, traces, layout, { displayModeBar: false, scrollZoom: "gl3d", doubleClick: false, showTips: false });
}

// Picks the nearest of `rows`, if any is within reach.
function pickNear(rows, distance) {
  const [row] = leastBy(rows, distance);
  if (row !== undefined && distance(row) <= REACH) pick(row);
}

let press = null;
let beforeClick = null;

// These listen while the event travels down, since plotly stops it or covers the page.
chart.addEventListener("pointerdown", (event) => {
  press = event;
  chart.focus({ preventScroll: true });
}, true);

addEventListener("pointerup", (event) => {
  const start = press;
  press = beforeClick = null;
  if (start?.pointerId !== event.pointerId || start.button !== 0) return;
  if (Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > (SLIP[event.pointerType] ?? SLIP.other)) return;
  const { left, top } = chart.getBoundingClientRect();
  const isAllowed = new Set(state.allowed);
  const drawn = chart.data.flatMap((trace) => trace.customdata).filter((row) => isAllowed.has(row));
  beforeClick = { weights: state.weights, picked: state.picked };
  pickNear([...new Set(drawn)], (row) => view.distance(row, start.clientX - left, start.clientY - top));
}, true);

// The first half of a double-click has chosen a solution, which the second takes back.
chart.addEventListener("mousedown", (event) => {
  if (event.detail !== 2 || press?.pointerType !== "mouse" || view === parallel) return;
  press = null;
  resetView();
  update(beforeClick ?? {});
}, true);

chart.addEventListener("keydown", (event) => {
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!arrow || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (view === space) space.turn(...arrow);
  else pick(state.allowed[state.allowed.indexOf(state.chosen) + arrow[0] - arrow[1]]);
});
