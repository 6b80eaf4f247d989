// The chosen and the pinned solutions, side by side, and their CSV.

function valueCell(column, row, className) {
  if (row === null) return element("td", { className }, "–");
  const value = column.values[row];
  const title = column.labels ? shown(column, value) : String(value);
  const cell = element("td", { className, title }, shownWithError(column, row));
  cell.classList.toggle("active", value >= column.activeFrom);
  cell.classList.toggle("estimate", isPredicted(row) && column.group !== "variable");
  return cell;
}

// Redrawing the table removes the button that had the focus, so it is passed on.
function tableButton(text, properties, act) {
  const onclick = () => {
    act();
    byId("scroller").focus({ preventScroll: true });
  };
  return element("button", { type: "button", onclick, ...properties }, text);
}

function showTable({ allowed, chosen, pins }) {
  const pinHeads = pins.map(({ row, number }) => {
    const usable = allowed.includes(row);
    const title = usable ? "Choose it again" : "Outside the limits";
    const recall = tableButton(`Pin ${number}`, { title, disabled: !usable }, () => pick(row));
    const remove = tableButton("×", { ariaLabel: `Remove pin ${number}`, className: "remove" }, () => togglePin(row));
    return element("th", { scope: "col" }, recall, remove);
  });
  const line = (column) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, column.name),
      valueCell(column, chosen, "chosen"),
      ...pins.map(({ row }) => valueCell(column, row, "")),
    );
  const head = element("tr", {}, element("td", {}), element("th", { scope: "col", className: "chosen" }, "Chosen"), ...pinHeads);
  const hasEqualities = constraints.some((column) => !("activeFrom" in column));
  const groups = [
    ["Objectives", "", [...objectives, ...inGroup("source")]],
    ["Variables", "", variables],
    ["Other outputs", "", outputs],
    ["Constraints", hasEqualities ? " met at ≤ 0; equalities at 0" : " met at ≤ 0", constraints],
  ];
  const bodies = groups
    .filter(([, , members]) => members.length)
    .map(([title, hint, members]) => {
      const heading = element("th", { scope: "rowgroup", colSpan: 2 + pins.length }, title, element("span", { className: "hint" }, hint));
      return element("tbody", {}, element("tr", {}, heading), ...members.map(line));
    });
  byId("table").replaceChildren(element("thead", {}, head), ...bodies);
}

// A line for each of the table's solutions, in its order and under its heading.
function csvOfTable({ chosen, pins }) {
  const lines = pins.map(({ row, number }) => `Pin ${number},${csvLine(row)}`);
  const heading = columns.some(({ name }) => name.toLowerCase() === "solution") ? "[solution]" : "solution";
  return [`${heading},${contents.csvHeader}`, chosen === null ? "" : `Chosen,${csvLine(chosen)}`, ...lines].join("");
}

function download(text, fileName) {
  // The byte order mark makes spreadsheets read the text as UTF-8.
  const mark = /[^\x00-\x7f]/.test(text) ? "\ufeff" : "";
  const href = URL.createObjectURL(new Blob([mark + text], { type: "text/csv" }));
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
