// Three ways to draw the front with plotly: a plane, a space that turns, and parallel axes.
//
// Each has a `trace` for a layer of rows, a `layout`, and the `distance` on the screen from a
// point of the chart to a row.

const chart = byId("chart");
const MOST_LINES = 250;
const isNarrow = () => chart.clientWidth < 500;

const titleOf = ({ name, maximized }, most) => shortened(name, most) + (maximized ? " (maximised)" : "");
// Plotly reads tags in text. In SVG it decodes entities; in WebGL it does not, so there an
// invisible character breaks the tag.
const svgText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const webglText = (text) => text.replaceAll("<", "<\u2060");

const onAxis = (column, value) => (isLogarithmic(column) ? Math.log10(value) : value);
const limitsInView = (limits) =>
  limits.filter(({ column, value }) => objectives.includes(column) && column.low <= value && value <= column.high);

function axisOf(column, margin) {
  const [low, high] = [column.low, column.high].map((end) => onAxis(column, end));
  const room = margin * (high - low || Math.abs(low) || 1);
  return {
    type: isLogarithmic(column) ? "log" : "linear",
    range: [low - room, high + room],
    // By default, all ticks share one exponent, as in "0.2e+5".
    tickformat: `.${column.digits + 2}~g`,
    ...(isLogarithmic(column) && high - low > 0.7 && high - low < 8 && { dtick: high - low < 2 ? "D2" : 1 }),
    gridcolor: colour("grid"),
    zeroline: false,
  };
}

function points({ members, size, color, tags }) {
  const [x, y, z] = objectives.map(({ values }) => members.map((row) => values[row]));
  const symbol = members.map((row) => (isPredicted(row) ? "diamond" : "circle"));
  return { x, y, z, text: tags, marker: { size, color, symbol }, customdata: members };
}

const plane = {
  help: "Choose a point on the chart, or step along the front with the arrow keys.",
  mouseHelp: "Drag to zoom in, and double-click to zoom out.",
  trace(layer) {
    const [error_x, error_y] = objectives.map((column) => ({
      array: layer.members.map((row) => errorOf(column, row)),
      visible: Boolean(layer.tags && column.errors),
      color: layer.color,
      width: 0,
    }));
    const marks = { ...points(layer), error_x, error_y };
    return { ...marks, type: "scatter", mode: "markers+text", textposition: "top right", cliponaxis: false };
  },
  layout({ limits }) {
    const [xaxis, yaxis] = objectives.map((column) => ({
      ...axisOf(column, 0.07),
      title: { text: svgText(titleOf(column, isNarrow() ? 22 : 32)), standoff: 8 },
      automargin: true,
    }));
    const shapes = limitsInView(limits).map(({ column, value }) => ({
      type: "line",
      line: { color: colour("ink"), width: 1.5, dash: "dash" },
      ...(column === objectives[0]
        ? { x0: value, x1: value, yref: "paper", y0: 0, y1: 1 }
        : { y0: value, y1: value, xref: "paper", x0: 0, x1: 1 }),
    }));
    return { xaxis, yaxis, shapes, margin: { l: 50, r: 10, t: 16, b: 40 } };
  },
  distance(row, x, y) {
    const { xaxis, yaxis } = chart._fullLayout;
    const [across, down] = [xaxis, yaxis].map((axis, i) => axis._offset + axis.d2p(objectives[i].values[row]));
    return Math.hypot(across - x, down - y);
  },
};

const space = {
  help: "Drag or use the arrow keys to turn the front, and choose a point on it.",
  mouseHelp: "The wheel zooms.",
  // The front is seen face on, from above.
  home() {
    const [x, y] = objectives.map(({ maximized }) => (maximized === objectives[2].maximized ? 1 : -1));
    return { eye: { x: 1.75 * x, y: 1.2 * y, z: 0.75 }, center: { x: 0, y: 0, z: -0.15 }, up: { x: 0, y: 0, z: 1 } };
  },
  // Plotly reports a turn only when the drag has ended, and the view still eases on after that.
  get scene() {
    return chart._fullLayout?.scene?._scene;
  },
  trace: (layer) => ({ ...points({ ...layer, size: layer.tags ? 8 : 2.2 }), type: "scatter3d", mode: "markers" }),
  layout({ pins }, fromHome) {
    const [xaxis, yaxis, zaxis] = objectives.map((column) => ({
      ...axisOf(column, 0.04),
      title: { text: webglText(titleOf(column, isNarrow() ? 14 : 28)), font: { size: isNarrow() ? 11 : 13 } },
      tickfont: { size: isNarrow() ? 9 : 11 },
      nticks: isNarrow() ? 4 : 5,
      showspikes: false,
    }));
    const side = Math.min(1.02, (0.74 * chart.clientWidth) / chart.clientHeight);
    // Unlike a trace's text, annotations stay in front of the points.
    const annotations = pins.map(({ row, number }) => {
      const [x, y, z] = objectives.map((column) => onAxis(column, column.values[row]));
      const font = { color: colour("pinned") };
      return { x, y, z, text: String(number), font, bgcolor: "white", showarrow: false, yshift: 20 };
    });
    const camera = fromHome ? this.home() : this.scene.getCamera();
    return {
      scene: { xaxis, yaxis, zaxis, aspectratio: { x: side, y: side, z: side }, annotations, camera, dragmode: "turntable" },
      margin: { l: 0, r: 0, t: 0, b: 0 },
    };
  },
  // Plotly's own picking lags a frame behind the pointer, so a tap would get the last tap's point.
  distance(row, x, y) {
    const { glplot, dataScale } = this.scene;
    const times = (vector, matrix) => vector.map((_, i) => sum(vector.map((part, j) => matrix[4 * j + i] * part)));
    const { model, view, projection } = glplot.cameraParams;
    const point = objectives.map((column, i) => onAxis(column, column.values[row]) * dataScale[i]);
    const [right, up, , depth] = [model, view, projection].reduce(times, [...point, 1]);
    const [across, down] = [(1 + right / depth) * chart.clientWidth, (1 - up / depth) * chart.clientHeight];
    return depth > 0 ? Math.hypot(across / 2 - x, down / 2 - y) : Infinity;
  },
  turn(right, up) {
    const camera = this.scene.getCamera();
    const { x, y, z } = camera.eye;
    const radius = Math.hypot(x, y, z);
    const around = Math.atan2(y, x) + 0.2 * right;
    const above = Math.max(-1.4, Math.min(1.4, Math.asin(z / radius) + 0.2 * up));
    const flat = radius * Math.cos(above);
    const eye = { x: flat * Math.cos(around), y: flat * Math.sin(around), z: radius * Math.sin(above) };
    Plotly.relayout(chart, { "scene.camera": { ...camera, eye } });
  },
};

// The axes lie one below the other, so that each name has a line of its own on any screen.
const parallel = {
  help:
    "Each line is a solution" +
    (everyRow.length > MOST_LINES ? `; up to ${MOST_LINES} within the limits are drawn` : "") +
    ". Choose one on the chart, or step through them with the arrow keys.",
  mouseHelp: "",
  across: (column, value) => position(column, value, isLogarithmic(column)),
  trace({ members, color, tags }) {
    const stride = Math.ceil(members.length / MOST_LINES);
    const drawn = members.filter((_, k) => k % stride === 0);
    // A null after each solution lifts the pen.
    const along = (value) => drawn.flatMap((row, k) => [...objectives.map((_, i) => value(row, i, k)), null]);
    return {
      type: "scatter",
      mode: tags ? "lines+markers+text" : "lines",
      x: along((row, i) => this.across(objectives[i], objectives[i].values[row])),
      y: along((row, i) => i),
      text: tags && along((row, i, k) => (i === objectives.length - 1 ? tags[k] : "")),
      textposition: "bottom center",
      customdata: along((row) => row),
      line: { color, width: tags ? 3 : 0.6 },
      opacity: tags ? 1 : 0.4,
      cliponaxis: false,
    };
  },
  layout({ limits }) {
    const line = (x0, x1, y0, y1, color, width) => ({ type: "line", x0, x1, y0, y1, line: { color: colour(color), width } });
    const note = (x, y, text, xanchor, font) => ({ x, y, text, xanchor, font, yanchor: "bottom", showarrow: false, bgcolor: "#fffd" });
    const letters = Math.max(Math.floor(chart.clientWidth / 8) - 18, 18);
    return {
      xaxis: { visible: false, range: [-0.02, 1.02], fixedrange: true },
      yaxis: { visible: false, range: [objectives.length - 0.65, -0.4], fixedrange: true },
      shapes: [
        ...objectives.map((_, i) => line(0, 1, i, i, "muted", 1)),
        ...limitsInView(limits).map(({ column, value }) => {
          const [x, y] = [this.across(column, value), column.place];
          return line(x, x, y - 0.15, y + 0.15, "ink", 3);
        }),
      ],
      annotations: objectives.flatMap((column, i) => {
        const [low, high] = [column.low, column.high].map((end) => shown({ ...column, digits: column.digits - 3 }, end));
        const small = { size: 11, color: colour("muted") };
        const title = svgText(titleOf(column, letters - 12 * column.maximized));
        return [note(0, i, low, "left", small), note(0.5, i, title, "center"), note(1, i, high, "right", small)];
      }),
      margin: { l: 0, r: 0, t: 0, b: 0 },
    };
  },
  distance(row, x, y) {
    const { xaxis, yaxis } = chart._fullLayout;
    const level = Math.max(0, Math.min(yaxis.p2d(y), objectives.length - 1));
    const i = Math.min(Math.floor(level), objectives.length - 2);
    const [above, below] = objectives.slice(i, i + 2).map((column) => this.across(column, column.values[row]));
    return Math.hypot(xaxis.d2p(above + (level - i) * (below - above)) - x, yaxis.d2p(level) - y);
  },
};
