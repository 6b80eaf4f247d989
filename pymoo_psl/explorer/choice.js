// From weights and limits to a row. Weights mean what they do in model/weights.py and
// model/network.py; where `predict` blends neighbouring solutions, the page takes the nearest.

function centred(vector) {
  const mean = sum(vector) / vector.length;
  return vector.map((value) => value - mean);
}

const positions = scaled.map(centred);
const distance = (a, b) => Math.hypot(...a.map((value, i) => value - b[i]));
const unitWeights = (favourite) => objectives.map((i) => Number(i === favourite));

function positionFor(weights) {
  const largest = Math.max(...weights);
  return centred(weights.map((weight) => -weight / largest));
}

function leastBy(among, cost) {
  const costs = among.map(cost);
  return among[costs.indexOf(Math.min(...costs))];
}

const nearest = (among, position) => leastBy(among, (row) => distance(positions[row], position));

function bestIn(among, i) {
  const [least] = extent(i, among);
  return leastBy(among.filter((row) => rows[row][i] === least), (row) => sum(scaled[row]));
}

// Weights between the front and a unit vector bend towards that objective's best row.
function rowFor(weights, among) {
  const favourite = weights.indexOf(Math.max(...weights));
  const position = positionFor(weights);
  const corner = positionFor(unitWeights(favourite));
  const clearance = Math.max(distance(corner, positions[nearest(among, corner)]), 1e-12);
  const pull = Math.max(1 - distance(position, corner) / clearance, 0);
  const best = positions[bestIn(among, favourite)];
  return nearest(among, position.map((value, i) => (1 - pull) * value + pull * best[i]));
}

// A limit changes the choice only if the choice breaks it.
function choose(weights, allowed) {
  const unlimited = rowFor(weights, everyRow);
  return allowed.includes(unlimited) ? unlimited : rowFor(weights, allowed);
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
