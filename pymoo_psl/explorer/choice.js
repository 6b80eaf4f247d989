// From weights to a row. Weights mean what they do in model/weights.py; where `predict` blends
// neighbouring solutions, the page takes the best stored one.

// From 0 at an objective's best to 1 at its worst, whether it is minimised or maximised.
const scaled = everyRow.map((row) => objectives.map(({ values, ideal, scale }) => (values[row] - ideal) / scale));

function leastBy(among, cost) {
  const costs = among.map(cost);
  const least = Math.min(...costs);
  return among.filter((_, k) => costs[k] === least);
}

function withoutBeaten(rows) {
  const beats = (rival, row) => rival !== row && scaled[rival].every((value, i) => value <= scaled[row][i]);
  return rows.filter((row) => !offFront.has(row) || !rows.some((rival) => beats(rival, row)));
}

// How well a scaled value serves its weight's ratio to the largest. A find beyond the front's worst
// value has next to no merit, and the less the further it lies.
function term(value, ratio) {
  if (objectives.length === 2 && ratio) return 1 - value - ratio;
  if (value <= contents.atBest) return Infinity;
  return Math.max(1 - value, contents.leastMerit / Math.max(value, 1)) / Math.max(ratio, contents.leastRatio);
}

// The row whose least term is largest; among equals, its next least, and so on.
function choose(weights, among) {
  const largest = Math.max(...weights);
  const terms = (row) => scaled[row].map((value, i) => term(value, weights[i] / largest)).sort((a, b) => a - b);
  let rivals = among.map((row) => ({ row, terms: terms(row) }));
  for (const place of weights.keys()) rivals = leastBy(rivals, ({ terms }) => -terms[place]);
  return rivals[0].row;
}
