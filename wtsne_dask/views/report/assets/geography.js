// The geographic map. It shares its colours and its selection with the map of the units.

class Geography {
  /** `onPick(unit, event)` hears of clicks. */
  constructor(onPick) {
    const { size, paths, owner } = run.geography;
    const shape = (d, i) =>
      owner[i] < 0
        ? svg("path", { d, class: "empty" })
        : svg("path", { d, "data-unit": owner[i] }, svg("title", {}, nameOf(owner[i])));
    [this.shapes, this.outlines] = [paths.map(shape), svg("g")];
    const all = svg("g");
    for (const node of this.shapes) all.append(node);
    replace(byId("geography"), all, this.outlines);
    byId("geography").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    byId("geography").removeAttribute("hidden");
    on("geography", "click", (event) => {
      const { unit } = event.target.dataset;
      if (unit !== undefined) onPick(Number(unit), event);
    });
  }

  paint({ color }) {
    run.geography.owner.forEach((unit, i) => {
      if (unit < 0) return;
      this.shapes[i].setAttribute("fill", color(unit));
      this.shapes[i].setAttribute("fill-opacity", isHollow(unit) ? 0.4 : 1);
    });
  }

  /** Outline the picked units and, of a single one, its nearest. */
  pick(picked) {
    const { paths, owner } = run.geography;
    const near = picked.length === 1 ? neighborsOf(picked[0]).map(({ unit }) => unit) : [];
    const outline = (units, kind) =>
      paths.filter((_, i) => units.includes(owner[i])).map((d) => svg("path", { d, class: kind }));
    replace(this.outlines, outline(near, "near"), outline(picked, "picked"));
  }
}
