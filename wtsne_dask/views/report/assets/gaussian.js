// The Gaussian part of `explain`, from the summaries that the page holds.

const dot = (x, y) => x.reduce((sum, value, i) => sum + value * y[i], 0);

/** Rotate pairs of vectors until all are orthogonal. Their lengths are then the singular values. */
function orthogonalize(vectors) {
  for (let sweep = 0, settled = false; sweep < 40 && !settled; sweep++) {
    settled = true;
    vectors.forEach((x, position) => {
      for (const y of vectors.slice(position + 1)) {
        const [xx, yy, xy] = [dot(x, x), dot(y, y), dot(x, y)];
        if (Math.abs(xy) <= 1e-12 * Math.sqrt(xx) * Math.sqrt(yy)) continue;
        settled = false;
        const angle = Math.atan((2 * xy) / (xx - yy)) / 2;
        const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
        for (let i = 0; i < x.length; i++)
          [x[i], y[i]] = [cos * x[i] + sin * y[i], cos * y[i] - sin * x[i]];
      }
    });
  }
  return vectors;
}

/** The columns of a matrix L such that LLᵀ is the unit's covariance. */
function factorOf(unit) {
  const matrix = run.features.map((_, i) => run.features.map((_, j) => Number(i === j)));
  run.pairs.forEach(([i, j], pair) => {
    matrix[i][j] = matrix[j][i] = correlationOf(unit, pair) || 0;
  });
  // Each column becomes an eigenvector times its eigenvalue. The tiny ones are 32-bit rounding.
  return orthogonalize(matrix).map((column) => {
    const eigenvalue = Math.sqrt(dot(column, column));
    const scale = eigenvalue > 1e-7 * featureCount ? eigenvalue ** -0.5 : 0;
    return column.map((entry, i) => entry * scale * spreadOf(unit, i));
  });
}

/** Each feature's squared gap in mean and in spread, and the rest of Bures², if it can be known. */
function splitDistance(a, b) {
  const gaps = (read) => range(featureCount).map((i) => (read(a, i) - read(b, i)) ** 2);
  const split = { location: gaps(meanOf), spread: gaps(spreadOf), correlation: null };
  if (run.pairs.length === (featureCount * (featureCount - 1)) / 2) {
    const [first, second] = [factorOf(a), factorOf(b)];
    const product = first.map((x) => second.map((y) => dot(x, y)));
    const shared = orthogonalize(product).reduce((sum, x) => sum + Math.sqrt(dot(x, x)), 0);
    const most = range(featureCount).reduce((sum, i) => sum + spreadOf(a, i) * spreadOf(b, i), 0);
    split.correlation = most - shared > 1e-6 * most ? 2 * (most - shared) : 0;
  }
  return split;
}

/** About how much a pair of features adds to Bures², as in explanation.py. */
function correlationGap(a, b, pair) {
  const [u, v] = run.pairs[pair].map((i) => spreadOf(a, i) * spreadOf(b, i));
  return ((u * v) / (u + v)) * (correlationOf(a, pair) - correlationOf(b, pair)) ** 2 || 0;
}
