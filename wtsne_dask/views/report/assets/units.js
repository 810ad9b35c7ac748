// The panel for one unit, or for two side by side. `app` holds what its buttons do.

const SIDES = ["first", "second"];
const sideSwatch = (side) => swatch(`var(--${SIDES[side]})`);
const usualHistograms = new Map();

/** The average histogram, over at most 5,000 evenly spaced units. */
function usualHistogram(feature) {
  if (!usualHistograms.has(feature)) {
    const count = Math.min(unitCount, 5000);
    const all = range(count).map((i) => histogramOf(Math.floor((i * unitCount) / count), feature));
    const average = all[0].map(
      (_, bin) => all.reduce((sum, shares) => sum + shares[bin], 0) / count,
    );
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

function distributions(units) {
  const moments = (feature) => (unit, side) =>
    html(
      "div",
      {},
      units.length > 1 && sideSwatch(side),
      `${number(meanOf(unit, feature), featureScales[feature])} ± ${number(spreadOf(unit, feature))}`,
    );
  const figure = (name, feature) =>
    html(
      "figure",
      {},
      html("figcaption", {}, html("b", {}, name), units.map(moments(feature))),
      run.histograms && histogramChart(units, feature),
    );
  const grey = run.histograms && units.length === 1 && " Grey is the average over all units.";
  return [
    heading("Features"),
    note("Mean ± standard deviation.", grey),
    html("div", { class: "features" }, run.features.map(figure)),
  ];
}

function unitPanel(unit, app) {
  const facts = Object.keys(run.columns)
    .map((key) => variables.get(key))
    .map(({ title, value, format }) => [title, format(value(unit))]);
  const neighbor = ({ unit: other, distance }) => [
    link(nameOf(other), () => app.pick([other])),
    number(distance),
    link("compare", () => app.pick([unit, other])),
  ];
  const compare = { id: "compare", "aria-pressed": app.comparing, onclick: app.toggleCompare };
  return [
    html("h2", {}, nameOf(unit)),
    nameOf(unit) !== run.ids[unit] && note(run.ids[unit]),
    html(
      "div",
      { class: "actions" },
      html(
        "button",
        compare,
        app.comparing ? "Now click or search a second unit" : "Compare with…",
      ),
      html("button", { onclick: () => app.pick([]) }, "Clear"),
    ),
    table(null, facts, { class: "prose", id: "unit-facts" }),
    heading(unitCount < run.totals.units ? "Nearest of the units shown" : "Nearest units"),
    table(["unit", "distance", ""], neighborsOf(unit).map(neighbor), { id: "neighbors" }),
    run.columns.noise && note("A distance near the sampling noise could be chance alone."),
    distributions([unit]),
  ];
}

/** Up to three positions with the largest amounts, leaving out those far behind the first. */
function leading(amounts) {
  const order = range(amounts.length).sort((i, j) => amounts[j] - amounts[i]);
  return order.slice(0, 3).filter((i) => amounts[i] > amounts[order[0]] / 5);
}

const shellWord = (text) => (/^[\w./]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function pairPanel([a, b], app) {
  const { location, spread, correlation } = splitDistance(a, b);
  const sum = (amounts) => amounts.reduce((total, amount) => total + amount);
  const features = (amounts) => [
    leading(amounts)
      .map((feature) => run.features[feature])
      .join(", "),
  ];
  const pairs = leading(run.pairs.map((_, pair) => correlationGap(a, b, pair)));
  const parts = [
    ["location", sum(location), features(location)],
    ["spread", sum(spread), features(spread)],
    ...(correlation === null ? [] : [["correlation", correlation, pairs.map(pairName)]]),
  ];
  const total = sum(parts.map(([, squared]) => squared));
  const part = ([name, squared, behind]) => {
    const percent = (100 * squared) / (total || 1);
    const style = `background: linear-gradient(90deg, var(--ink) ${percent}%, var(--line) 0)`;
    return [
      [name, squared > 0 && behind.map((line) => html("div", { class: "note" }, line))],
      number(squared),
      [`${fixed(percent, 1)}%`, html("span", { class: "share", style })],
    ];
  };
  const mapped =
    neighborsOf(a).find(({ unit }) => unit === b) ?? neighborsOf(b).find(({ unit }) => unit === a);
  const distances = [
    [
      correlation === null ? "Gaussian distance, at least" : "Gaussian distance",
      number(Math.sqrt(total)),
    ],
    ...(mapped ? [["distance under this run's options", number(mapped.distance)]] : []),
  ];
  const correlations = pairs.map((pair) => [
    pairName(pair),
    ...[a, b].map((unit) => fixed(correlationOf(unit, pair))),
  ]);
  const ids = [a, b].map((unit) => run.ids[unit]);
  const words = [...(ids.some((id) => id.startsWith("-")) ? ["--"] : []), ...ids.map(shellWord)];
  return [
    [a, b].map((unit, side) => html("h2", {}, sideSwatch(side), nameOf(unit))),
    html(
      "div",
      { class: "actions" },
      html("button", { onclick: () => app.pick([a]) }, "Back"),
      html("button", { onclick: () => app.pick([]) }, "Clear"),
    ),
    table(null, distances, { id: "distances" }),
    heading("What separates them"),
    table(["part", "squared", "share"], parts.map(part), { id: "parts" }),
    note(
      "From means and plain covariances, weighing both alike (λ\u00a0=\u00a0½). ",
      correlation === null && "This page lacks the correlations for the third part. ",
      "The exact distance needs the rows:",
    ),
    html("pre", {}, `wtsne explain DIR ${words.join(" ")}`),
    distributions([a, b]),
    pairs.length > 0 && [
      heading("Correlations that differ"),
      table(["features", sideSwatch(0), sideSwatch(1)], correlations),
    ],
  ];
}
