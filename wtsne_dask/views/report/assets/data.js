// The run, as content.py describes it. A unit is its position among those shown.

const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

function decode(_, value) {
  if (!value?.base64 && value?.base64 !== "") return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ARRAYS[value.dtype](bytes.buffer);
}

const run = JSON.parse(byId("content").textContent, decode);
const unitCount = run.ids.length;
const featureCount = run.features.length;

const nameOf = (unit) => run.names?.[unit] || run.ids[unit];
const meanOf = (unit, feature) => run.origin[feature] + run.mean[unit * featureCount + feature];
const spreadOf = (unit, feature) => run.spread[unit * featureCount + feature];
const correlationOf = (unit, pair) => run.correlation[unit * run.pairs.length + pair];
const pairName = (pair) => run.pairs[pair].map((feature) => run.features[feature]).join(" × ");

/** How much each feature varies over all rows, which sets the digits worth showing. */
const featureScales = run.features.map((_, feature) => {
  let sum = 0;
  for (let at = feature; at < run.mean.length; at += featureCount) {
    sum += run.mean[at] ** 2 + run.spread[at] ** 2;
  }
  return Math.sqrt(sum / unitCount);
});

function neighborsOf(unit) {
  const { count, index, distance } = run.neighbors;
  return range(count)
    .map((rank) => ({ unit: index[unit * count + rank], distance: distance[unit * count + rank] }))
    .filter((neighbor) => neighbor.unit >= 0);
}

/** The share of a unit's weight in each bin of a feature. */
function histogramOf(unit, feature) {
  const { bins, axes, heights } = run.histograms;
  const start = (unit * featureCount + feature) * bins;
  const counts = Array.from(heights.subarray(start, start + axes[feature].count));
  const total = counts.reduce((sum, count) => sum + count);
  return counts.map((count) => count / total);
}

function columnVariable(key, { title, values, ...classes }) {
  const titles = { n: "rows", n_eff: "effective rows", noise: "sampling noise" };
  if (values) {
    const format = key === "n" ? whole : number;
    return { title: titles[key] ?? title, value: (unit) => values[unit], format };
  }
  const format = (code) => classes.names[code] ?? "none";
  return { title, value: (unit) => classes.codes[unit], format, ...classes };
}

function featureVariables(kind, group, read, scales) {
  return run.features.map((name, feature) => ({
    key: `${kind}:${name}`,
    group,
    title: `${kind} of ${name}`,
    value: (unit) => read(unit, feature),
    format: (value) => number(value, scales?.[feature]),
  }));
}

/** All that can colour the map, by the keys that `wtsne plot --color` takes. */
const variables = new Map(
  [
    ...Object.entries(run.columns).map(([key, column]) => ({
      key,
      group: "Units",
      ...columnVariable(key, column),
    })),
    ...featureVariables("mean", "Means", meanOf, featureScales),
    ...featureVariables("spread", "Spreads", spreadOf),
    ...run.pairs.map(([first, second], pair) => ({
      key: `correlation:${run.features[first]},${run.features[second]}`,
      group: "Correlations, best fit to the map first",
      title: `correlation of ${pairName(pair)}`,
      value: (unit) => correlationOf(unit, pair),
      format: (value) => (Number.isFinite(value) ? fixed(value) : "undefined"),
      diverging: true,
    })),
  ].map((variable) => [variable.key, variable]),
);
