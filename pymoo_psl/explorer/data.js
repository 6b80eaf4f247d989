// The solutions, as the columns of `Solutions.to_dict`. A solution is a row's number.

const contents = JSON.parse(document.getElementById("contents").textContent);
const { columns } = contents;
const DIGITS = 6;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const everyRow = Array.from({ length: contents.nRows }, (_, row) => row);
// Queries found these under limits of their own. Without limits, other rows are better.
const offFront = new Set(contents.offFront);
const frontRows = everyRow.filter((row) => !offFront.has(row));
const inGroup = (group) => columns.filter((column) => column.group === group);
const [objectives, variables, constraints, outputs] = ["objective", "variable", "constraint", "output"].map(inGroup);
const [source] = inGroup("source");

// The least and the greatest of the numbers that are known.
function extent(numbers) {
  const known = numbers.filter(Number.isFinite);
  return known.length ? [Math.min(...known), Math.max(...known)] : [NaN, NaN];
}

function readValues() {
  const text = atob(contents.values);
  const numbers = new Float64Array(new Uint8Array(text.length).map((_, i) => text.charCodeAt(i)).buffer);
  columns.forEach((column, place) => {
    const values = numbers.subarray(place * everyRow.length, (place + 1) * everyRow.length);
    const [low, high] = extent(values);
    // A column that varies only in its later digits shows more of them.
    const shared = high > low ? Math.floor(Math.log10(Math.max(-low, high) / (high - low))) : 0;
    const digits = DIGITS + (column.constant ? 0 : Math.max(0, Math.min(shared - 1, 10)));
    Object.assign(column, { place, values, low, high, digits, canBeLogarithmic: low > 0 && high > low });
  });
  inGroup("error").forEach(({ values }, i) => (objectives[i].errors = values));
}
readValues();

// A row far off the front must not squeeze the axes while it is out of sight.
function fitAxes(rows) {
  if (!offFront.size) return;
  for (const column of columns) [column.low, column.high] = extent(rows.map((row) => column.values[row]));
}
fitAxes(frontRows);

const isPredicted = (row) => source?.labels[source.values[row]] === "predicted";
const errorOf = (column, row) => column.errors?.[row] ?? 0;
const weightsOf = (row) => inGroup("weight").map(({ values }) => values[row]);

// A value as the page shows it, everywhere alike.
function shown(column, value) {
  if (Number.isNaN(value)) return "–";
  if (column.labels) return column.labels[value];
  if (column.discrete) return String(value);
  const isRoundingNoise = !column.logarithmic && Math.abs(value) < 1e-14 * (column.high - column.low);
  return isRoundingNoise ? "0" : written(value, column.digits);
}

function shownWithError(column, row) {
  const error = errorOf(column, row);
  return shown(column, column.values[row]) + (error ? ` ± ${written(Number(error.toPrecision(2)), 2)}` : "");
}

// Where a value lies on an axis: 0 at the column's least, and 1 at its greatest.
function position({ low, high }, value, logarithmic) {
  if (!(high > low)) return 0.5;
  return logarithmic ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);
}

function csvLine(row) {
  const cell = ({ values, cells }) => (Number.isNaN(values[row]) ? "" : (cells?.[values[row]] ?? values[row]));
  return columns.map(cell).join(",") + "\n";
}

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Long names often differ only at their ends.
function shortened(text, most) {
  const letters = [...text];
  const tail = Math.floor(most / 3);
  return letters.length > most ? [...letters.slice(0, most - tail - 1), "…", ...letters.slice(-tail)].join("") : text;
}
