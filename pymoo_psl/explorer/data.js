// The stored solutions. A row holds the objectives, variables, constraints and weights, in turn.

const contents = JSON.parse(document.getElementById("contents").textContent);
const { names, ideal, scale } = contents;
const nObjectives = ideal.length;

const range = (start, count) => Array.from({ length: count }, (_, i) => start + i);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function readRows() {
  const text = atob(contents.values);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const numbers = new Float64Array(bytes.buffer);
  const width = names.length;
  return range(0, numbers.length / width).map((i) => numbers.subarray(i * width, (i + 1) * width));
}

const rows = readRows();
const everyRow = range(0, rows.length);
const objectives = range(0, nObjectives);
const variables = range(nObjectives, contents.nVariables);
const constraints = range(nObjectives + variables.length, contents.activeAbove.length);

const scaledValue = (value, i) => (value - ideal[i]) / scale[i];
const scaled = rows.map((row) => objectives.map((i) => scaledValue(row[i], i)));
const weightsOf = (row) => Array.from(rows[row].subarray(-nObjectives));

// The least and the greatest value of objective `i` among some rows.
function extent(i, among = everyRow) {
  const values = among.map((row) => rows[row][i]);
  return [Math.min(...values), Math.max(...values)];
}

const extents = objectives.map((i) => extent(i));

// Numbers keep `digits` digits, and more in an objective that varies only in its later ones.
function format(value, digits, column) {
  if (column < nObjectives) {
    if (Math.abs(value) < 1e-14 * scale[column]) return "0"; // rounding noise
    const shared = Math.floor(Math.log10(Math.abs(ideal[column]) / scale[column]));
    digits = Math.min(digits + Math.max(shared, 0), 16);
  }
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-4 || size >= 1e9) ? rounded.toExponential() : String(rounded);
}

const csvOf = (chosen) => contents.csvHeader + chosen.map((row) => rows[row].join(",") + "\n").join("");
