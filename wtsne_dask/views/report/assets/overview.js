// What does not depend on the picked units: the header, the summary and the clusters.

const CHANCE = "†";
const chanceNote = () => note(`${CHANCE} Within chance. ${run.chanceNote}`);

/** A row's cells, greyed and marked if chance reaches its last number too. */
function markChance(cells, byChance) {
  if (!byChance) return cells;
  const marked = [...cells.slice(0, -1), `${cells.at(-1)} ${CHANCE}`];
  return marked.map((cell) => html("span", { class: "chance" }, cell));
}

function headerFacts(app) {
  const { method, lam, p = 2, shrink } = summary.parameters;
  const shown = unitCount < totals.units ? ` (${whole(unitCount)} shown)` : "";
  const name = (method === "gaussian" ? "Gaussian" : method) + (shrink ? ", shrunk" : "");
  const facts = [
    counted(totals.units, "unit") + shown,
    counted(totals.rows, "row"),
    counted(featureCount, "feature"),
    counted(totals.clusters, "cluster"),
    method && `${name}, ${p === 2 ? `λ = ${lam}` : `p = ${p}`}`,
  ];
  return [
    facts.filter(Boolean).map((fact) => html("span", {}, fact)),
    warningCount > 0 && link(counted(warningCount, "warning"), () => app.openTab("run")),
  ];
}

const openingSection = () =>
  html(
    "section",
    { id: "opening" },
    run.opening.map(([question, answer]) => [heading(question), paragraph(answer)]),
    run.omitted.map((text) => caution(text)),
  );

function associationsSection({ covariates, sampled, units }, app) {
  const row = ({ name, r2, r2_chance: chance, p_value: p, n_missing: missing }) => {
    const key = Object.keys(run.columns).find((each) => run.columns[each].title === name);
    const lacking =
      missing > 0 && html("div", { class: "note" }, `${whole(missing)} units lack it`);
    const cell = [key === undefined ? name : link(name, () => app.recolor(key)), lacking];
    return [cell, percent(r2, 1), percent(chance, 1), p.toPrecision(2)];
  };
  return [
    heading("What the covariates explain"),
    table(["covariate", "share", "by chance", "p"], covariates.map(row), { id: "associations" }),
    note(
      "The share (R²) of the squared distances between units, each covariate taken alone. p is " +
        "how often shuffling it explains as much. ",
      sampled && `From a random ${whole(units)} units. `,
      "Click to colour by it.",
    ),
  ];
}

function changesSection({ moved_most: moved }, app) {
  const row = ({ name, from, to, distance, noise }) => {
    const units = wavesOf[run.waves.names.indexOf(name)];
    const span = html("span", { class: "note" }, ` ${from} to ${to}`);
    const cell = units ? link(name, () => app.pick([units.at(-1)])) : name;
    return [[cell, span], number(distance), number(noise ?? NaN)];
  };
  return [
    heading("Who moved most"),
    table(["first wave to last", "distance", "noise"], moved.map(row), { id: "moved" }),
    note("Noise is the distance that sampling alone would give."),
  ];
}

function rankingSection(app) {
  const row = ({ key, score, byChance }) => {
    const name = variables.get(key).title.replace("correlation of ", "");
    return markChance([link(name, () => app.recolor(key)), fixed(score)], byChance);
  };
  return [
    heading("Correlations that follow the map"),
    table(["features", "Moran's I"], run.ranking.map(row), { id: "ranking" }),
    note(
      "Near 1, neighbours on the map have the same correlation within them. Click to colour by it.",
    ),
    run.ranking.some(({ byChance }) => byChance) && chanceNote(),
  ];
}

const summaryPanel = (app) => [
  summary.associations?.covariates.length > 0 && associationsSection(summary.associations, app),
  run.waves && summary.changes?.moved_most.length > 0 && changesSection(summary.changes, app),
  run.ranking.length > 0 && rankingSection(app),
  heading("Using this page"),
  note(
    "Click a point or search for one, and shift-click a second to compare them. The address " +
      "keeps your view, so it can be bookmarked or passed on with the file.",
  ),
  privacyNote(),
];

function traitsSection(traits, app) {
  const row = ({ key, inside, outside, effect, byChance }) => {
    const variable = variables.get(key);
    const format = variable?.format ?? fixed;
    const name = variable ? link(variable.title, () => app.recolor(key)) : key.replace(":", " of ");
    const signed = (effect > 0 ? "+" : "") + fixed(effect, 1);
    return markChance([name, format(inside), format(outside), signed], byChance);
  };
  const strongest = traits.toSorted((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  return [
    heading("What sets it apart"),
    table(["average", "here", "others", "effect"], strongest.map(row)),
    note("The effect is the difference, in standard deviations over all units."),
    traits.some(({ byChance }) => byChance) && chanceNote(),
  ];
}

function profileBody({ cluster, stability, caveat, typical, mean, spread, traits }, app) {
  const feature = (name, i) => [
    name,
    number(run.origin[i] + mean[i], featureScales[i]),
    number(spread[i]),
  ];
  const code = run.columns.cluster.names.indexOf(cluster);
  const weak = stability !== null && stability < run.unstable;
  return [
    weak && caution("This cluster does not survive resampling. Do not interpret it."),
    paragraph(
      "Most typical: ",
      link(nameOf(typical), () => app.pick([typical])),
    ),
    paragraph(link("Pick out on the map", () => app.recolor("cluster", code))),
    traits.length > 0 && traitsSection(traits, app),
    heading("Its average Gaussian (barycentre)"),
    table(["feature", "mean", "spread"], run.features.map(feature)),
    (caveat || run.valuesNote) && note(`${caveat} ${run.valuesNote}`),
  ];
}

function clustersPanel(app) {
  const { names, keyed } = run.columns.cluster;
  const profiles = run.profiles.map((profile, position) => {
    const stability = profile.stability === null ? "" : `, stability ${fixed(profile.stability)}`;
    const line = html(
      "summary",
      {},
      swatch(keyed[names.indexOf(profile.cluster)][1]),
      html("b", {}, `Cluster ${profile.cluster}`),
      html("span", { class: "note" }, counted(profile.size, "unit"), stability),
    );
    // Filled when opened: there may be hundreds, each with hundreds of features.
    const body = html("div");
    const ontoggle = () => body.hasChildNodes() || replace(body, profileBody(profile, app));
    return html("details", position === 0 ? { ontoggle, open: "" } : { ontoggle }, line, body);
  });
  const meaning =
    "Stability is how much of a cluster comes back when the rows are drawn again, from 0 to 1.";
  return [run.profiles[0].stability !== null && note(meaning), profiles];
}
