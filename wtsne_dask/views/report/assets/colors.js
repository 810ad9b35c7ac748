// From a variable to each unit's colour and marker, and the legend that explains them.

const MARKERS = ["circle", "triangle", "square", "diamond"];
const DIMMED = "#ececef";
const MOST_IN_LEGEND = 40;

/** `only` is the code of a class to pick out, and `onPick` hears of a click in the legend. */
function paintClasses(variable, only, onPick) {
  const styles = new Map(variable.keyed.map(([code, ...style]) => [code, style]));
  const dimmed = (unit) => only !== null && variable.value(unit) !== only;
  const styleOf = (unit) => styles.get(variable.value(unit)) ?? [run.palettes.missing, 0];
  const entry = ([code, color, marker]) =>
    html(
      "button",
      { "aria-pressed": code === only, onclick: () => onPick(code === only ? null : code) },
      swatch(color, MARKERS[marker]),
      shorten(variable.names[code], 30),
    );
  const unlisted = variable.keyed.length - MOST_IN_LEGEND;
  return {
    color: (unit) => (dimmed(unit) ? DIMMED : styleOf(unit)[0]),
    marker: (unit) => MARKERS[styleOf(unit)[1]],
    behind: dimmed,
    legend: [
      variable.keyed.slice(0, MOST_IN_LEGEND).map(entry),
      unlisted > 0 && note(`and ${whole(unlisted)} more`),
      variable.codes.some((code) => !styles.has(code)) &&
        html("span", { class: "key" }, swatch(run.palettes.missing), variable.rest),
    ],
  };
}

/** As in the figures, the outer 1% at each end share the last colour. */
function paintScale(variable) {
  const known = Float64Array.from(range(unitCount), variable.value).filter(Number.isFinite).sort();
  const quantile = (share) => known[Math.round(share * (known.length - 1))];
  const tail = quantile(0.01) < quantile(0.99) ? 0.01 : 0;
  const [low, high] = variable.diverging ? [-1, 1] : [quantile(tail), quantile(1 - tail)];
  const ramp = variable.diverging ? run.palettes.diverging : run.palettes.sequential;
  const step = (value) => Math.floor((ramp.length * (value - low)) / (high - low || 1));
  return {
    color: (unit) =>
      ramp[clamp(step(variable.value(unit)), 0, ramp.length - 1)] ?? run.palettes.missing,
    marker: () => MARKERS[0],
    behind: () => false,
    legend: [
      known.length > 0 && [
        html("span", {}, known[0] < low && "≤ ", variable.format(low)),
        html("span", { class: "ramp", style: `background: linear-gradient(90deg, ${ramp})` }),
        html("span", {}, known.at(-1) > high && "≥ ", variable.format(high)),
      ],
      known.length < unitCount &&
        html("span", { class: "key" }, swatch(run.palettes.missing), "undefined"),
    ],
  };
}
