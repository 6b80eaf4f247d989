// The picture of the front: a plane, a space that turns, or parallel coordinates.

const chart = document.getElementById("chart");
const colour = (name) => getComputedStyle(chart).getPropertyValue(`--${name}`).trim();
const MOST_LINES = 250;
const LONGEST_LABEL = 32;
// A finger that drags over a flat chart means to scroll the page.
const byTouch = matchMedia("(pointer: coarse)").matches;

function label(i) {
  const letters = [...names[i]];
  return letters.length > LONGEST_LABEL ? letters.slice(0, LONGEST_LABEL - 1).join("") + "…" : names[i];
}

// Plotly reads tags in labels. In SVG it decodes entities; in WebGL it does not, so there an
// invisible character breaks the tag.
const svgLabel = (i) => label(i).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const webglLabel = (i) => label(i).replaceAll("<", "<\u2060");

const tooltips = rows.map((row) => objectives.map((i) => `${svgLabel(i)}: ${format(row[i], 5, i)}`).join("<br>"));
const axisStyle = { gridcolor: "#e6eaef", zeroline: false, exponentformat: "e" };
const limitLine = { color: colour("ink"), width: 1.5, dash: "dash" };
const limitedIn = (limits) => objectives.filter((i) => limits[i] >= extents[i][0] && limits[i] <= extents[i][1]);

function points({ members, size, color, tags }) {
  const [x, y, z] = objectives.map((i) => members.map((row) => rows[row][i]));
  return { x, y, z, mode: "markers+text", text: tags, marker: { size, color }, customdata: members };
}

const plane = {
  help:
    "Click a point to choose it, or step along the front with the arrow keys." +
    (byTouch ? "" : " Drag to zoom in, and double-click to zoom out."),
  trace: (layer) => ({ ...points(layer), type: "scatter", cliponaxis: false }),
  layout({ limits }) {
    const [xaxis, yaxis] = objectives.map((i) => ({
      ...axisStyle,
      title: { text: svgLabel(i), standoff: 8 },
      automargin: true,
      range: [-0.04, 1.08].map((share) => ideal[i] + share * scale[i]),
    }));
    const shapes = limitedIn(limits).map((i) => ({
      type: "line",
      line: limitLine,
      ...(i === 0
        ? { x0: limits[i], x1: limits[i], yref: "paper", y0: 0, y1: 1 }
        : { y0: limits[i], y1: limits[i], xref: "paper", x0: 0, x1: 1 }),
    }));
    return { xaxis, yaxis, shapes, margin: { l: 50, r: 10, t: 24, b: 40 } };
  },
};

const space = {
  help: "Drag or use the arrow keys to turn the front. Click a point to choose it.",
  lastReported: { eye: { x: 1.75, y: 1.2, z: 0.75 }, center: { x: 0, y: 0, z: -0.15 } },
  // A drag is reported when the button is released, while the view is still easing after it.
  get camera() {
    return chart._fullLayout?.scene?._scene?.getCamera() ?? this.lastReported;
  },
  trace: (layer) => ({ ...points({ ...layer, size: layer.tags ? 9 : 2.2 }), type: "scatter3d", mode: "markers" }),
  layout({ pins }) {
    const [xaxis, yaxis, zaxis] = objectives.map((i) => ({
      ...axisStyle,
      title: { text: webglLabel(i) },
      tickfont: { size: 11 },
      nticks: 5,
      showspikes: false,
    }));
    const side = Math.min(1.02, (0.74 * chart.clientWidth) / chart.clientHeight);
    const aspectratio = { x: side, y: side, z: side };
    // Unlike a trace's text, annotations stay in front of the points.
    const annotations = [...pins].map(([row, number]) => {
      const [x, y, z] = rows[row];
      const font = { color: colour("pinned") };
      return { x, y, z, text: String(number), font, bgcolor: "white", showarrow: false, yshift: 20 };
    });
    return {
      scene: { xaxis, yaxis, zaxis, aspectratio, annotations, camera: this.camera, dragmode: "turntable" },
      margin: { l: 0, r: 0, t: 0, b: 0 },
    };
  },
  turn(right, up) {
    const { x, y, z } = this.camera.eye;
    const radius = Math.hypot(x, y, z);
    const around = Math.atan2(y, x) + 0.2 * right;
    const above = Math.max(-1.4, Math.min(1.4, Math.asin(z / radius) + 0.2 * up));
    const flat = radius * Math.cos(above);
    const eye = { x: flat * Math.cos(around), y: flat * Math.sin(around), z: radius * Math.sin(above) };
    Plotly.relayout(chart, { "scene.camera": { ...this.camera, eye } });
  },
};

const parallel = {
  help:
    "Each line is a solution" +
    (rows.length > MOST_LINES ? `; up to ${MOST_LINES} within the limits are drawn` : "") +
    ". Click one at an axis to choose it. The arrow keys step through them.",
  trace({ members, color, tags }) {
    const stride = Math.ceil(members.length / MOST_LINES);
    const drawn = members.filter((_, k) => k % stride === 0);
    // A null after each solution lifts the pen.
    const along = (value) => drawn.flatMap((row, k) => [...objectives.map((i) => value(row, i, k)), null]);
    return {
      type: "scatter",
      mode: tags ? "lines+markers+text" : "lines",
      x: along((row, i) => i),
      y: along((row, i) => scaled[row][i]),
      text: tags && along((row, i, k) => (i === 0 ? tags[k] : "")),
      customdata: along((row) => row),
      line: { color, width: tags ? 3 : 0.6 },
      opacity: tags ? 1 : 0.4,
      cliponaxis: false,
    };
  },
  layout({ limits }) {
    const line = (x0, x1, y0, y1, style) => ({ type: "line", x0, x1, y0, y1, line: style });
    const height = (i) => scaledValue(limits[i], i);
    return {
      xaxis: {
        tickvals: objectives,
        ticktext: objectives.map(svgLabel),
        range: [-0.35, nObjectives - 0.65],
        ticklabeloverflow: "allow",
        showgrid: false,
        zeroline: false,
        automargin: true,
        fixedrange: true,
      },
      yaxis: { visible: false, range: [-0.1, 1.1], fixedrange: true },
      shapes: [
        ...objectives.map((i) => line(i, i, 0, 1, { color: colour("muted"), width: 1 })),
        ...limitedIn(limits).map((i) => line(i - 0.12, i + 0.12, height(i), height(i), { ...limitLine, width: 3, dash: "solid" })),
      ],
      annotations: objectives.flatMap((i) =>
        extents[i].map((value, top) => ({
          x: i,
          y: top ? 1.06 : -0.06,
          text: format(value, 3, i),
          showarrow: false,
          font: { size: 11, color: colour("muted") },
        })),
      ),
      margin: { l: 4, r: 4, t: 24, b: 30 },
    };
  },
};

const hasWebgl = () => Boolean(document.createElement("canvas").getContext("webgl"));
const view = nObjectives === 2 ? plane : nObjectives === 3 && hasWebgl() ? space : parallel;
chart.classList.toggle("space", view === space);
document.getElementById("chart-help").textContent = view.help;

function drawChart({ allowed, chosen, pins, limits }) {
  const isAllowed = new Set(allowed);
  const layers = [
    { name: "excluded", members: everyRow.filter((row) => !isAllowed.has(row)), size: 5 },
    { name: "front", members: allowed, size: 6 },
    { name: "pinned", members: [...pins.keys()], size: 11, tags: [...pins.values()].map(String) },
    { name: "chosen", members: chosen === null ? [] : [chosen], size: 14, tags: [""] },
  ];
  const traces = layers.map((layer) => {
    const trace = view.trace({ ...layer, color: colour(layer.name) });
    return {
      ...trace,
      name: layer.name,
      hovertext: trace.customdata.map((row) => tooltips[row] ?? ""),
      hoverinfo: layer.name === "excluded" ? "skip" : "text",
      textposition: view === parallel ? "middle left" : "top right",
      textfont: { color: colour(layer.name), size: 14 },
    };
  });
  const layout = {
    ...view.layout({ limits, pins }),
    font: { family: "system-ui, sans-serif", size: 13, color: colour("ink") },
    showlegend: false,
    dragmode: byTouch ? false : "zoom",
    hovermode: "closest",
    uirevision: "keep the zoom",
  };
  const config = { responsive: true, displayModeBar: false, scrollZoom: false, showTips: false };
  return Plotly.react(chart, traces, layout, config);
}

// Call once the chart is drawn. `pick(row)` follows a click, and `step(direction)` an arrow key.
function listenToChart(pick, step) {
  chart.addEventListener("keydown", (event) => {
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (!arrow) return;
    event.preventDefault();
    if (view === space) space.turn(...arrow);
    else step(arrow[0] - arrow[1]);
  });
  const rowOf = (event) => event.points[0].customdata;
  if (view !== space) {
    chart.on("plotly_click", (event) => pick(rowOf(event)));
    return;
  }
  // In 3-D, plotly reports a click whenever a drag passes over a point.
  let under = null;
  let pressed = [0, 0];
  for (const name of ["plotly_hover", "plotly_click"]) chart.on(name, (event) => (under = rowOf(event)));
  chart.on("plotly_unhover", () => (under = null));
  chart.on("plotly_relayout", (change) => (space.lastReported = change["scene.camera"] ?? space.lastReported));
  chart.addEventListener("pointerdown", (event) => (pressed = [event.clientX, event.clientY]), true);
  chart.addEventListener("pointerup", (event) => {
    if (under !== null && Math.hypot(event.clientX - pressed[0], event.clientY - pressed[1]) < 4) pick(under);
  }, true);
}
