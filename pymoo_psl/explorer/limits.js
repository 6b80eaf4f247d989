// Limits: which rows meet them, why none does, and the fields that they are typed in.
//
// What was entered is kept by key: "3 most" or "3 least" maps to the text for column 3, and
// "3 without" to the labels that are ruled out.

const SIDES = { least: { sign: -1, symbol: "≥" }, most: { sign: 1, symbol: "≤" } };

function limitsOf(entered) {
  return Object.entries(entered).flatMap(([key, given]) => {
    const [place, side] = key.split(" ");
    const column = columns[place];
    if (side === "without") return given.length ? [optionLimit(column, given)] : [];
    return given.trim() ? [{ key, ...numberLimit(column, SIDES[side], typedNumber(given)) }] : [];
  });
}

function numberLimit(column, { sign, symbol }, { value, text, fault }) {
  if (fault) return { fault: `The limit on ${column.name} ${fault}.` };
  const assured = (row) => column.values[row] + sign * contents.confidence * errorOf(column, row);
  // Typed just as the page shows it, a value meets the limit whichever way it was rounded.
  const isShown = (number) => shown(column, number) === text;
  return {
    column,
    value,
    text: `${column.name} ${symbol} ${text}`,
    meets: (row) => sign * (assured(row) - value) <= 0 || isShown(assured(row)) || isShown(column.values[row]),
    attained: (rows) => `${column.name} from ${extent(rows.map(assured)).map((end) => shown(column, end)).join(" to ")}`,
  };
}

function optionLimit(column, without) {
  const named = (codes) => codes.slice(0, 6).map((code) => column.labels[code]).join(", ") + (codes.length > 6 ? ", …" : "");
  return {
    column,
    text: `${column.name} other than ${named(without)}`,
    meets: (row) => !without.includes(column.values[row]),
    attained: (rows) => `${column.name} = ${named([...new Set(rows.map((row) => column.values[row]))])}`,
  };
}

const within = (limits) => everyRow.filter((row) => limits.every((limit) => limit.meets(row)));

function whyUnmet(limits) {
  const attained = limits.map((limit) => {
    const others = within(limits.filter((other) => other !== limit));
    const together = limits.length > 1 && others.length > 0;
    return limit.attained(together ? others : everyRow) + (together ? " within the other limits" : "");
  });
  const doubt = limits.some(({ column }) => column.errors) ? " with 95% confidence" : "";
  const asked = limits.map(({ text }) => text).join(" and ");
  return `No solution here meets ${asked}${doubt}. The solutions have ${[...new Set(attained)].join("; ")}.`;
}

// Where an arrow key takes a limit: to the next value that occurs, or to a round number.
function nudged(column, value, direction, logarithmic) {
  if (column.discrete) {
    const [below, above] = extent(column.values.filter((other) => direction * (other - value) > 0));
    return Number.isNaN(below) ? value : direction > 0 ? below : above;
  }
  const size = logarithmic && value > 0 ? value / 10.001 : (column.high - column.low || Math.abs(value) || 1) / 20;
  return nextRound(value, size, direction);
}

// A labelled field. Its `show(state)` brings it up to date.
function limitField(column, side) {
  const key = `${column.place} ${side}`;
  const loosest = side === "most" ? column.high : column.low;
  const input = element("input", {
    className: "limit",
    ariaLabel: `${column.name} at ${side}`,
    placeholder: shown(column, loosest),
    inputMode: column.low >= 0 ? "decimal" : "text", // a phone's number pad has no minus
    autocomplete: "off",
    spellcheck: false,
    oninput: () => enter(key, input.value),
    onkeydown(event) {
      const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!direction) return;
      event.preventDefault();
      const from = typedNumber(input.value).value ?? loosest;
      enter(key, String(nudged(column, from, direction, isLogarithmic(column))));
    },
  });
  const show = ({ entered, limits }) => {
    if (input.value !== (entered[key] ?? "")) input.value = entered[key] ?? "";
    input.ariaInvalid = limits.some((limit) => limit.key === key && limit.fault);
  };
  return Object.assign(element("label", {}, `At ${side}`, input), { show });
}

function optionField(column) {
  const key = `${column.place} without`;
  const unticked = () => boxes.flatMap((box, code) => (box.checked ? [] : [code]));
  const boxes = column.labels.map(() => element("input", { type: "checkbox", onchange: () => enter(key, unticked()) }));
  const labels = boxes.map((box, code) => element("label", {}, box, column.labels[code]));
  const show = ({ entered }) => boxes.forEach((box, code) => (box.checked = !entered[key]?.includes(code)));
  const properties = { className: "options", role: "group", ariaLabel: `Allowed for ${column.name}` };
  return Object.assign(element("div", properties, ...labels), { show });
}
