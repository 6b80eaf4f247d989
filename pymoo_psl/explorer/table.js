// The chosen and the pinned solutions, side by side.

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function valueCell(row, column, className) {
  if (row === null) return element("td", { className }, "–");
  const value = rows[row][column];
  const threshold = contents.activeAbove[column - constraints[0]] ?? Infinity;
  const digits = column >= constraints[0] ? 3 : 6;
  const cell = element("td", { className, title: String(value) }, format(value, digits, column));
  cell.classList.toggle("active", value > threshold);
  return cell;
}

function drawTable({ allowed, chosen, pins }, recall, unpin) {
  const pinHeads = [...pins].map(([row, number]) => {
    const remove = element("button", { type: "button", ariaLabel: `Remove pin ${number}`, onclick: () => unpin(row) }, "×");
    const usable = allowed.includes(row);
    const title = usable ? "Choose it again" : "Outside the limits";
    const name = element("button", { type: "button", title, disabled: !usable, onclick: () => recall(row) }, `Pin ${number}`);
    return element("th", { scope: "col" }, name, remove);
  });
  const head = element("tr", {}, element("td", {}), element("th", { scope: "col", className: "chosen" }, "Chosen"), ...pinHeads);
  const line = (column) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, names[column]),
      valueCell(chosen, column, "chosen"),
      ...[...pins.keys()].map((row) => valueCell(row, column, "")),
    );
  const groups = [
    ["Objectives", "", objectives],
    ["Variables", "", variables],
    ["Constraints", " G ≤ 0" + (contents.activeAbove.includes(null) ? ", H = 0" : ""), constraints],
  ];
  const bodies = groups
    .filter(([, , columns]) => columns.length)
    .map(([title, hint, columns]) => {
      const heading = element("th", { scope: "rowgroup", colSpan: 2 + pins.size }, title, element("span", { className: "hint" }, hint));
      return element("tbody", {}, element("tr", {}, heading), ...columns.map(line));
    });
  document.getElementById("table").replaceChildren(element("thead", {}, head), ...bodies);
}

function download(chosen, fileName) {
  // The byte order mark makes spreadsheets read names as UTF-8.
  const mark = /[^\x00-\x7f]/.test(contents.csvHeader) ? "\ufeff" : "";
  const href = URL.createObjectURL(new Blob([mark + csvOf(chosen)], { type: "text/csv" }));
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
