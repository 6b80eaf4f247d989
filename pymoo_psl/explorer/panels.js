// A panel for each variable, extra output and constraint: its course along the front, and its limits.

const PANELS_AT_ONCE = 12;
const PLOT = { left: 58, right: 8, top: 8, bottom: 20, mostLabels: 8 };

// Constant variables come last. As in `best`, an extra output that is text has no limits.
const panelColumns = [...variables, ...outputs.filter(({ labels }) => !labels), ...constraints]
  .filter(({ low }) => !Number.isNaN(low))
  .sort((a, b) => Boolean(a.constant) - Boolean(b.constant));
const panels = new Map();
let panelCount = PANELS_AT_ONCE;

function makePanel(column) {
  const value = element("span", { className: "value" });
  const canvas = element("canvas", { role: "img", ariaLabel: `${column.name} along the front` });
  const fields = column.labels ? [optionField(column)] : [limitField(column, "least"), limitField(column, "most")];
  const heading = element("div", { className: "line" }, element("h3", {}, column.name), value);
  const panel = element("div", { className: "panel", role: "group", ariaLabel: column.name });
  panel.append(heading, canvas, element("div", { className: "fields" }, ...fields));
  canvas.onclick = ({ offsetX, offsetY }) => {
    const place = placesOn(canvas, column);
    pickNear(state.allowed, (row) => Math.hypot(place.x(row) - offsetX, place.y(column.values[row]) - offsetY) || 0);
  };
  const show = (state) => {
    value.textContent = state.chosen === null ? "–" : shown(column, column.values[state.chosen]);
    for (const field of fields) field.show(state);
  };
  return Object.assign(panel, { show, draw: (layers) => drawCourse(canvas, column, layers) });
}

// From a row to the canvas's x, and from a value to its y. A constant is not magnified.
function placesOn({ clientWidth, clientHeight }, column) {
  const along = objectives[state.along];
  const [width, height] = [clientWidth - PLOT.left - PLOT.right, clientHeight - PLOT.top - PLOT.bottom];
  return {
    x: (row) => PLOT.left + width * position(along, along.values[row], isLogarithmic(along)),
    y: (value) => PLOT.top + height * (column.constant ? 0.5 : 1 - position(column, value, column.logarithmic)),
  };
}

function drawCourse(canvas, column, layers) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [pen, place] = [canvas.getContext("2d"), placesOn(canvas, column)];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "right" });

  const brief = (column, value) => shown({ ...column, digits: column.digits - 3 }, value);
  const everyLabel = column.labels?.length <= PLOT.mostLabels && column.labels.keys();
  for (const level of column.constant ? [column.low] : everyLabel || new Set([column.low, column.high])) {
    pen.fillStyle = colour("grid");
    pen.fillRect(PLOT.left, place.y(level), width - PLOT.left - PLOT.right, 1);
    pen.fillStyle = colour("muted");
    const text = column.constant ? "constant" : shortened(brief(column, level), 10);
    pen.fillText(text, PLOT.left - 7, place.y(level), PLOT.left - 7);
  }
  const along = objectives[state.along];
  pen.fillText(brief(along, along.high), width - PLOT.right, height - 7);
  pen.textAlign = "left";
  pen.fillText(brief(along, along.low), PLOT.left, height - 7);

  for (const { members, color, size, tags } of layers) {
    const side = tags ? 0.7 * size : 3;
    pen.fillStyle = color;
    for (const row of members) pen.fillRect(place.x(row) - side / 2, place.y(column.values[row]) - side / 2, side, side);
  }
}

// A panel with a limit in force stays in sight.
function showPanels(state) {
  const wanted = byId("find").value.trim().toLowerCase();
  const found = panelColumns.filter(({ name }) => name.toLowerCase().includes(wanted));
  const entered = Object.keys(state.entered).filter((key) => state.entered[key].length);
  const listed = new Set([...found.slice(0, panelCount), ...entered.map((key) => columns[parseInt(key)])]);
  const visible = panelColumns.filter((column) => listed.has(column)).map((column) => {
    if (!panels.has(column)) panels.set(column, makePanel(column));
    return panels.get(column);
  });
  const { children } = byId("panels");
  // Putting the same panels in again would take the focus from a field.
  if (visible.length !== children.length || visible.some((panel, k) => panel !== children[k])) {
    byId("panels").replaceChildren(...visible);
  }
  for (const panel of visible) panel.show(state);
  byId("along").value = state.along;
  byId("more").hidden = found.length <= panelCount;
  byId("more").textContent = `Show more (${(found.length - panelCount).toLocaleString("en")} left)`;
}

function drawPanels(state) {
  const layers = layersOf(state);
  for (const panel of byId("panels").children) panel.draw(layers);
}

byId("along").append(...objectives.map(({ name }, value) => element("option", { value }, shortened(name, 32))));
byId("along").onchange = () => update({ along: Number(byId("along").value) });
byId("find").hidden = panelColumns.length <= PANELS_AT_ONCE;
byId("find").oninput = () => update();
byId("more").onclick = () => {
  panelCount += 2 * PANELS_AT_ONCE;
  update();
};
