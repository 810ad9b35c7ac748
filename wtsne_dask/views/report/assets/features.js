// The features of one unit or of two: means, spreads and histograms.

const MOST_FEATURES = 24;
const SIDES = ["first", "second"];
const sideSwatch = (side) => swatch(`var(--${SIDES[side]})`);
const usualHistograms = new Map();

/** The average histogram, over at most 5,000 evenly spaced units. */
function usualHistogram(feature) {
  if (!usualHistograms.has(feature)) {
    const count = Math.min(unitCount, 5000);
    const all = range(count).map((i) => histogramOf(Math.floor((i * unitCount) / count), feature));
    const average = all[0].map((_, bin) => sum(all.map((shares) => shares[bin])) / count);
    usualHistograms.set(feature, average);
  }
  return usualHistograms.get(feature);
}

function histogramChart(units, feature) {
  const { start, width, count, whole: integers, below, above } = run.histograms.axes[feature];
  const layers = units.map((unit, side) => [SIDES[side], histogramOf(unit, feature)]);
  if (units.length === 1) layers.unshift(["usual", usualHistogram(feature)]);
  const tallest = Math.max(...layers.flatMap(([, shares]) => shares));
  const steps = (shares) => shares.map((share) => `V${1 - share / tallest}h1`).join("");
  const inset = integers ? 0.5 : 0;
  const edge = (value) => String(Number(value.toPrecision(13))).replace(/^-/, "−");
  return [
    svg(
      "svg",
      { viewBox: `0 0 ${count} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      layers.map(([kind, shares]) => svg("path", { class: kind, d: `M0 1${steps(shares)}V1` })),
    ),
    html(
      "div",
      { class: "ends" },
      html("span", {}, below && "≤ ", edge(start + inset)),
      html("span", {}, above && "≥ ", edge(start + count * width - inset)),
    ),
  ];
}

/** The features whose means lie farthest from the other unit's, or else from the average. */
function tellingFeatures([a, b]) {
  const gaps = run.features.map((_, feature) => {
    const other = b === undefined ? run.origin[feature] : meanOf(b, feature);
    return Math.abs(meanOf(a, feature) - other) / (featureScales[feature] || 1);
  });
  return range(featureCount).sort((i, j) => gaps[j] - gaps[i]);
}

function distributions(units) {
  const moments = (feature) => (unit, side) =>
    html(
      "div",
      {},
      units.length > 1 && sideSwatch(side),
      `${number(meanOf(unit, feature), featureScales[feature])} ± ${number(spreadOf(unit, feature))}`,
    );
  const figure = (feature) =>
    html(
      "figure",
      {},
      html(
        "figcaption",
        {},
        html("b", {}, run.features[feature]),
        run.questions[feature] && html("div", { class: "note" }, run.questions[feature]),
        units.map(moments(feature)),
      ),
      run.histograms && histogramChart(units, feature),
    );
  const many = featureCount > MOST_FEATURES;
  const features = many ? tellingFeatures(units) : range(featureCount);
  const grid = html("div", { class: "features" }, features.splice(0, MOST_FEATURES).map(figure));
  const showMore = ({ target }) => {
    grid.append(...features.splice(0, 4 * MOST_FEATURES).map(figure));
    target.hidden = !features.length;
  };
  return [
    heading("Features"),
    note(
      "Mean ± standard deviation. ",
      many && "Those whose means differ most come first. ",
      run.histograms && units.length === 1 && "Grey is the average over all units. ",
      run.valuesNote,
    ),
    grid,
    many && paragraph(link("More features", showMore)),
  ];
}
