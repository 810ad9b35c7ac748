// The panel for two units side by side.

/** Up to three positions with the largest amounts, leaving out those far behind the first. */
function leading(amounts) {
  const order = range(amounts.length).sort((i, j) => amounts[j] - amounts[i]);
  return order.slice(0, 3).filter((i) => amounts[i] > amounts[order[0]] / 5);
}

const shellWord = (text) => (/^[\w./]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** The distance that the map was made from, if one unit is among the other's nearest. */
function knownDistance(a, b) {
  const to = (from, other) => neighborsOf(from).find(({ unit }) => unit === other)?.distance;
  return to(a, b) ?? to(b, a) ?? null;
}

function spelledDistance(a, b) {
  if (knownDistance(a, b) !== null) return number(knownDistance(a, b));
  const reach = Math.max(...[a, b].flatMap(neighborsOf).map(({ distance }) => distance));
  return reach > 0 && `at least ${number(reach)}`;
}

/** What an exact distance holds beyond the Gaussian parts, or null if the page cannot know. */
function nonGaussianPart({ location, spread, correlation }, distance) {
  if (!run.method.blend || correlation === null || distance === null) return null;
  const [ofMeans, ofShapes] = run.method.blend;
  const shapes = (distance ** 2 - ofMeans * sum(location)) / ofShapes;
  const rest = shapes - sum(spread) - correlation;
  return rest > (1e-6 * distance ** 2) / ofShapes ? rest : 0; // less is 32-bit rounding
}

function partsTable({ location, spread, correlation, rest }, pairs, total) {
  const features = (amounts) => [
    leading(amounts)
      .map((i) => run.features[i])
      .join(", "),
  ];
  const part = ([name, squared, behind]) => {
    const share = squared / (total || 1);
    const style = `background: linear-gradient(90deg, var(--ink) ${100 * share}%, var(--line) 0)`;
    return [
      [name, squared > 0 && behind.map((line) => html("div", { class: "note" }, line))],
      number(squared),
      [percent(share, 1), html("span", { class: "share", style })],
    ];
  };
  const parts = [
    ["location", sum(location), features(location)],
    ["spread", sum(spread), features(spread)],
    ...(correlation === null ? [] : [["correlation", correlation, pairs.map(pairName)]]),
    ...(rest === null ? [] : [["non-Gaussian", rest, ["skew, tails, peaks, and sampling noise"]]]),
  ];
  return table(["part", "squared", "share of these"], parts.map(part), { id: "parts" });
}

/** What the table of parts leaves out, or measures otherwise than the run. */
function partsCautions({ correlation, rest }) {
  const { method, shrink } = summary.parameters;
  const missing =
    "The non-Gaussian part (skew, tails, separate peaks) needs the rows, so it is missing here. ";
  const counted = `This run's ${method} distances include it, and it may be the largest part.`;
  const shrunk =
    "These parts are of the rows as they were observed. The map uses shrunk distances, which " +
    "allow for sampling noise: where a unit's own share is low, much of what differs here is noise.";
  return [
    rest === null &&
      (run.method.gaussian
        ? note(missing, "This run's map ignores it.")
        : caution(missing, counted)),
    correlation === null && caution("This page lacks the correlations, so their part is missing."),
    shrink && caution(shrunk),
  ];
}

function explainCommand(units) {
  const ids = units.map((unit) => run.ids[unit]);
  const words = [...(ids.some((id) => id.startsWith("-")) ? ["--"] : []), ...ids.map(shellWord)];
  return html("pre", {}, `wtsne explain DIR ${words.join(" ")}`);
}

function pairPanel([a, b], app) {
  const split = splitDistance(a, b);
  split.rest = nonGaussianPart(split, knownDistance(a, b));
  const total = sum([...split.location, ...split.spread, split.correlation ?? 0]);
  const pairs = leading(run.pairs.map((_, pair) => correlationGap(a, b, pair)));
  const ownShare = variables.get("own_share");
  // Beside a shrunk distance, that of the bare rows would read as a contradiction.
  const plain = ownShare
    ? ["own shares", [a, b].map((unit) => percent(ownShare.value(unit))).join(" and ")]
    : [
        `Gaussian distance${split.correlation === null ? ", at least" : ""}`,
        number(Math.sqrt(total)),
      ];
  const distances = [["distance under this run's options", spelledDistance(a, b)], plain];
  const correlations = pairs.map((pair) => [
    pairName(pair),
    ...[a, b].map((unit) => fixed(correlationOf(unit, pair))),
  ]);
  return [
    [a, b].map((unit, side) => title(sideSwatch(side), nameOf(unit))),
    actions(
      button("Back", () => app.pick([a])),
      button("Clear", () => app.pick([])),
    ),
    table(
      null,
      distances.filter(([, value]) => value),
      { id: "distances" },
    ),
    heading("What separates them"),
    partsCautions(split),
    partsTable(split, pairs, total + (split.rest ?? 0)),
    note(
      "From means and plain covariances, weighing both alike (λ\u00a0=\u00a0½)",
      run.divisors.some((divisor) => divisor !== 1) && ", with the features standardised",
      ". For all four parts, each beside what chance gives:",
    ),
    explainCommand([a, b]),
    distributions([a, b]),
    pairs.length > 0 && [
      heading("Correlations that differ"),
      table(["features", sideSwatch(0), sideSwatch(1)], correlations),
    ],
  ];
}
