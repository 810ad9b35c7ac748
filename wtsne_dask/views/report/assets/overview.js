// What does not depend on the picked units: the header, the clusters and the run's record.

const { summary, totals } = run;
const warnings = summary.warnings ?? [];
const privacyNote = () =>
  note(
    "This page holds a summary of each unit and none of its rows. A very small unit's summary can " +
      "still reveal its members, so check before passing it on. ",
    totals.small > 0 &&
      html("b", {}, `Units with fewer than ${totals.smallSize} rows: ${whole(totals.small)}.`),
  );

function headerFacts(app) {
  const { method, lam, p } = summary.parameters ?? {};
  const shown = unitCount < totals.units ? ` (${whole(unitCount)} shown)` : "";
  const facts = [
    counted(totals.units, "unit") + shown,
    counted(totals.rows, "row"),
    counted(featureCount, "feature"),
    counted(totals.clusters, "cluster"),
    method &&
      `${method === "gaussian" ? "Gaussian" : method}, ${p === 2 ? `λ = ${lam}` : `p = ${p}`}`,
  ];
  return [
    facts.filter(Boolean).map((fact) => html("span", {}, fact)),
    warnings.length > 0 &&
      link(counted(warnings.length, "warning"), () => app.openTab("run", true)),
  ];
}

function startPanel(app) {
  const pair = ({ key, score }) => [
    link(variables.get(key).title.replace("correlation of ", ""), () => app.recolor(key)),
    fixed(score),
  ];
  return [
    html("h2", {}, "Each point is a unit"),
    html(
      "p",
      {},
      "Units lie close together when their rows are distributed alike. The axes, and the gaps " +
        "between far groups, mean nothing.",
    ),
    html(
      "p",
      {},
      "Click a point or search for one. Shift-click a second to compare them. Zoom in for names.",
    ),
    run.omitted.map((text) => html("p", { class: "warning" }, text)),
    run.ranking.length > 0 && [
      heading("Correlations that follow the map"),
      note(
        "Near 1, neighbours on the map have the same correlation within them. Click to colour by it.",
      ),
      table(["features", "Moran's I"], run.ranking.map(pair), { id: "ranking" }),
    ],
    heading("Sharing this page"),
    privacyNote(),
  ];
}

function profileBody({ cluster, caveat, typical, mean, spread, traits }, app) {
  const trait = ({ key, inside, outside, effect }) => {
    const variable = variables.get(key);
    const format = variable?.format ?? fixed;
    return [
      variable ? link(variable.title, () => app.recolor(key)) : key.replace(":", " of "),
      format(inside),
      format(outside),
      (effect > 0 ? "+" : "") + fixed(effect, 1),
    ];
  };
  const feature = (name, i) => [name, number(mean[i], featureScales[i]), number(spread[i])];
  const strongest = traits.toSorted((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  const code = run.columns.cluster.names.indexOf(cluster);
  return [
    html(
      "p",
      {},
      "Most typical: ",
      link(nameOf(typical), () => app.pick([typical])),
    ),
    html(
      "p",
      {},
      link("Pick out on the map", () => app.recolor("cluster", code)),
    ),
    traits.length > 0 && [
      heading("What sets it apart"),
      table(["average", "here", "others", "effect"], strongest.map(trait)),
      note("The effect is the difference, in standard deviations over all units."),
    ],
    heading("Gaussian barycentre"),
    table(["feature", "mean", "spread"], run.features.map(feature)),
    caveat && note(caveat),
  ];
}

function clustersPanel(app) {
  const { names, keyed } = run.columns.cluster;
  return run.profiles.map((profile, position) => {
    const title = html(
      "summary",
      {},
      swatch(keyed[names.indexOf(profile.cluster)][1]),
      html("b", {}, `Cluster ${profile.cluster}`),
      html("span", { class: "note" }, counted(profile.size, "unit")),
    );
    // Filled when opened: there may be hundreds, each with hundreds of features.
    const body = html("div");
    const ontoggle = () => body.hasChildNodes() || replace(body, profileBody(profile, app));
    return html("details", position === 0 ? { ontoggle, open: "" } : { ontoggle }, title, body);
  });
}

function runPanel() {
  const dropped = (what, reasons) =>
    Object.entries(reasons ?? {}).map(([reason, count]) => [`${what} dropped: ${reason}`, count]);
  const audit = [
    ["rows read", summary.rows_read ?? totals.rows],
    ...dropped("rows", summary.rows_dropped),
    ["rows used", summary.rows_used ?? totals.rows],
    ...dropped("units", summary.units_dropped),
    ["units mapped", totals.units],
  ];
  const scores = [
    ["kNN accuracy of the label on the map", summary.knn_accuracy],
    ["adjusted Rand index of clusters and label", summary.ari],
  ].filter(([, score]) => Number.isFinite(score));
  const parameters = Object.entries(summary.parameters ?? {})
    .map(([name, value]) => [name, spelled(value)])
    .filter(([, value]) => value);
  return [
    heading("Warnings"),
    warnings.length ? warnings.map((text) => html("p", { class: "warning" }, text)) : note("None."),
    summary.findings?.length > 0 && [
      heading("Checks"),
      summary.findings.map((text) => html("p", {}, text)),
    ],
    heading("Rows and units"),
    table(
      null,
      audit.map(([what, count]) => [what, whole(count)]),
      { id: "audit" },
    ),
    scores.length > 0 && [
      heading("Scores"),
      table(
        null,
        scores.map(([what, x]) => [what, fixed(x)]),
      ),
    ],
    summary.command && [
      heading("To reproduce it"),
      html("pre", { id: "command" }, summary.command),
    ],
    parameters.length > 0 && [heading("Options"), table(null, parameters, { class: "prose" })],
    run.omitted.length > 0 && [
      heading("Left out of this page"),
      run.omitted.map((text) => note(text)),
    ],
    heading("Sharing this page"),
    privacyNote(),
    note(
      `Made by wtsne-dask ${run.version} and drawn by Bokeh. It works offline and sends nothing.`,
    ),
  ];
}

function spelled(value) {
  if (value === null || value === false) return "";
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
