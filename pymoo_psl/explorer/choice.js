// From weights and limits to a row. Weights mean what they do in model/achievement.py; where
// `predict` blends neighbouring solutions, the page takes the best stored one.

const unitWeights = (favourite) => objectives.map((i) => Number(i === favourite));
const contested = scaled.map((row) => row.map((value) => (value > contents.atBest ? value : -1)));

// Among equal achievements, the row with the least sum wins.
function choose(weights, among) {
  const largest = Math.max(...weights);
  const levels = among.map((row) => Math.max(...contested[row].map((value, i) => value - (1 - weights[i] / largest))));
  const least = Math.min(...levels);
  const tied = among.filter((_, k) => levels[k] === least);
  return tied.reduce((one, other) => (sum(scaled[other]) < sum(scaled[one]) ? other : one));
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
