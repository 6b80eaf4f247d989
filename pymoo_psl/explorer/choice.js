// From weights and limits to a row. Weights mean what they do in model/achievement.py; where
// `predict` blends neighbouring solutions, the page takes the best stored one.

const unitWeights = (favourite) => objectives.map((i) => Number(i === favourite));
const contested = scaled.map((row) => row.map((value) => (value > contents.atBest ? value : -2) - contents.lean * sum(row)));

function leastBy(among, cost) {
  const costs = among.map(cost);
  const least = Math.min(...costs);
  return among.filter((_, k) => costs[k] === least);
}

function choose(weights, among) {
  const largest = Math.max(...weights);
  if (sum(weights) === largest) among = leastBy(among, (row) => Math.max(scaled[row][weights.indexOf(largest)], contents.atBest));
  return leastBy(among, (row) => Math.max(...contested[row].map((value, i) => value + weights[i] / largest)))[0];
}

const within = (limits) => everyRow.filter((row) => limits.every((limit, i) => rows[row][i] <= limit));

function whyUnmet(limits) {
  const limited = objectives.filter((i) => limits[i] < Infinity);
  const attained = limited.map((i) => {
    const others = within(limits.map((limit, j) => (j === i ? Infinity : limit)));
    const together = limited.length > 1 && others.length > 0;
    const [low, high] = extent(i, together ? others : everyRow).map((value) => format(value, 6, i));
    return `${names[i]} from ${low} to ${high}${together ? " within the other limits" : ""}`;
  });
  const asked = limited.map((i) => `${names[i]} ≤ ${limits[i]}`);
  return `No solution meets ${asked.join(" and ")}. The front attains ${attained.join("; ")}.`;
}
