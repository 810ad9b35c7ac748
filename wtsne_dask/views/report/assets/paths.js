// Paths over time. A series is all the waves of one unit, and a trail is its path drawn in bold.

const MOST_STEPS = 20_000;

/** The units of each series, in time order. */
const wavesOf = (run.waves?.names ?? []).map(() => []);
if (run.waves) {
  const { series, time } = run.waves;
  for (const unit of range(unitCount).sort((a, b) => time[a] - time[b])) {
    wavesOf[series[unit]].push(unit);
  }
}

const timeOf = (unit) => run.waves.times[run.waves.time[unit]];
const stepsAlong = (units) => units.slice(1).map((unit, i) => [units[i], unit]);
const allSteps = wavesOf.flatMap(stepsAlong);

/** The series that were kept, each in a colour, and those of the picked units. */
function trailsOf({ picked, kept }) {
  if (!run.waves) return [];
  const colors = run.palettes.classes;
  const shown = new Set([...kept, ...picked.map((unit) => run.waves.series[unit])]);
  return [...shown].map((series, i) => ({
    series,
    color: i < kept.length ? colors[i % colors.length] : "var(--ink)",
  }));
}

function drawTrail({ series, color }, pixelOf) {
  const head = ([[x1, y1], [x2, y2]]) => {
    const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    const transform = `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${angle})`;
    const roomy = Math.hypot(x2 - x1, y2 - y1) > 24;
    return roomy && svg("path", { class: "head", d: "M5 0l-10 4.5v-9z", transform });
  };
  const pixels = wavesOf[series].map(pixelOf);
  return svg(
    "g",
    { style: `color: ${color}` },
    svg("polyline", { class: "trail", points: pixels.join(" ") }),
    stepsAlong(pixels).map(head),
  );
}

/** The last wave bears the name. It and the first are placed before the rest. */
function trailLabels({ series }) {
  const units = wavesOf[series];
  const last = units.at(-1);
  return [
    { unit: last, text: `${shorten(run.waves.names[series], 24)} ${timeOf(last)}` },
    ...units.slice(0, -1).map((unit) => ({ unit, text: timeOf(unit) })),
  ];
}

function wavesSection(unit, app) {
  const series = run.waves.series[unit];
  const { kept } = app.state;
  const keeping = kept.includes(series);
  const toggle = () =>
    app.change({ kept: keeping ? kept.filter((other) => other !== series) : [...kept, series] });
  const clusters = variables.get("cluster");
  const wave = (other) => [
    other === unit ? html("b", {}, timeOf(other)) : link(timeOf(other), () => app.pick([other])),
    whole(variables.get("n").value(other)),
    clusters.format(clusters.value(other)),
    other !== unit && link("compare", () => app.pick([unit, other])),
  ];
  return [
    heading(`${run.waves.names[series]} over time`),
    actions(button("Keep this path on the map", toggle, { id: "keep", "aria-pressed": keeping })),
    table([run.waves.column, "rows", "cluster", ""], wavesOf[series].map(wave), { id: "waves" }),
    note("The length of a step on the map is no distance. changes.csv has each, beside its noise."),
  ];
}
