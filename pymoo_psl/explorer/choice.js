// From weights to a row. Weights mean what they do in model/achievement.py; where `predict`
// blends neighbouring solutions, the page takes the best stored one.

// From 0 at an objective's best to 1 at its worst, whether it is minimised or maximised.
const scaled = everyRow.map((row) => objectives.map(({ values, ideal, scale }) => (values[row] - ideal) / scale));
const contested = scaled.map((row) => row.map((value) => (value > contents.atBest ? value : -2)));

function leastBy(among, cost) {
  const costs = among.map(cost);
  const least = Math.min(...costs);
  return among.filter((_, k) => costs[k] === least);
}

function withoutBeaten(rows) {
  const beats = (rival, row) => rival !== row && scaled[rival].every((value, i) => value <= scaled[row][i]);
  return rows.filter((row) => !offFront.has(row) || !rows.some((rival) => beats(rival, row)));
}

function choose(weights, among) {
  const largest = Math.max(...weights);
  if (sum(weights) === largest) {
    const favourite = (row) => scaled[row][weights.indexOf(largest)];
    const best = Math.min(...among.map(favourite));
    among = among.filter((row) => favourite(row) <= best + contents.atBest);
  }
  const level = (row) => Math.max(...contested[row].map((value, i) => value + weights[i] / largest));
  const least = Math.min(...among.map(level));
  const asGood = among.filter((row) => level(row) <= least + contents.precision);
  return leastBy(asGood, (row) => level(row) - contents.lean * sum(scaled[row]))[0];
}

// Among separate solutions, the achievement function can take a small step backwards. So after
// weight `i` has gone up (`direction` 1) or down (-1), only the rows on that side of `last` count.
const onwardFrom = (last, i, direction, among) => among.filter((row) => direction * (scaled[row][i] - scaled[last][i]) <= 0);
