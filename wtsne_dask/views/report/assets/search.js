// The search box and its list of matches.

const MOST_MATCHES = 8;

/** "koln" finds Köln, and "05315" finds 05/3/15. */
const fold = (text) =>
  text
    .normalize("NFD")
    .replace(/[\p{M}/]/gu, "")
    .toLowerCase()
    .trim();

function setUpSearch(onPick) {
  const [input, list] = [byId("search"), byId("matches")];
  let [keys, shown, current] = [null, [], 0];

  /** Whole matches first, then beginnings, then the rest. */
  function find(query) {
    keys ??= run.ids.map((id, unit) => `\n${fold(nameOf(unit))}\n${fold(id)}\n`);
    const ranks = [[], [], []];
    keys.forEach((key, unit) => {
      if (!key.includes(query)) return;
      ranks[key.includes(`\n${query}\n`) ? 0 : key.includes(`\n${query}`) ? 1 : 2].push(unit);
    });
    return ranks.flat();
  }

  function open(shouldBe) {
    list.hidden = !shouldBe;
    input.setAttribute("aria-expanded", shouldBe);
  }

  function choose(unit) {
    input.value = "";
    open(false);
    onPick(unit);
  }

  function highlight(position) {
    current = position;
    list.querySelectorAll("[role=option]").forEach((option, i) => {
      option.setAttribute("aria-selected", i === current);
    });
    input.setAttribute("aria-activedescendant", `match-${current}`);
  }

  input.addEventListener("input", () => {
    const query = fold(input.value);
    const found = query ? find(query) : [];
    shown = found.slice(0, MOST_MATCHES);
    const option = (unit, i) =>
      html(
        "li",
        { role: "option", id: `match-${i}`, onclick: () => choose(unit) },
        nameOf(unit),
        nameOf(unit) !== run.ids[unit] && html("span", { class: "note" }, ` ${run.ids[unit]}`),
      );
    const among = unitCount < run.totals.units ? ` among the ${whole(unitCount)} units shown` : "";
    const more = found.length - shown.length;
    const remark = found.length ? more > 0 && `and ${whole(more)} more` : `No match${among}`;
    replace(list, shown.map(option), remark && html("li", { class: "note" }, remark));
    highlight(0);
    open(query !== "");
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || !shown.length) return;
    if (event.key === "Enter") choose(shown[current]);
    if (step) {
      event.preventDefault();
      highlight((current + step + shown.length) % shown.length);
    }
  });
  input.addEventListener("blur", () => open(false));
  // Otherwise the list would close on the way down of the click that picks from it.
  list.addEventListener("mousedown", (event) => event.preventDefault());
}
