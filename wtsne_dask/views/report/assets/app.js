// The page's state, and the wiring of its controls.

const TABS = ["units", "clusters", "run"];

const app = {
  picked: [],
  comparing: false,
  color: "cluster",

  pick(units) {
    [app.picked, app.comparing] = [units, false];
    map.pick(units);
    if (units.length) map.reveal(units.at(-1));
    app.showUnits();
    app.openTab("units");
    byId("units").scrollTop = 0;
    // On a phone the whole page scrolls, and the click may have come from far down.
    if (byId("units").getBoundingClientRect().top < 0) byId("tab-units").scrollIntoView();
  },

  /** A unit from the map or the search: the second of a pair, or a new first. */
  choose(unit, second = false) {
    const [first] = app.picked;
    const pairing = (second || app.comparing) && first !== undefined && first !== unit;
    app.pick(pairing ? [first, unit] : [unit]);
  },

  toggleCompare() {
    app.comparing = !app.comparing;
    app.showUnits();
    byId("compare").focus();
    if (app.comparing) byId("controls").scrollIntoView({ block: "nearest" });
  },

  showUnits() {
    const { picked } = app;
    const panel =
      picked.length === 2 ? pairPanel(picked, app) : picked.length && unitPanel(picked[0], app);
    replace(byId("units"), panel || startPanel(app));
  },

  recolor(key, only = null) {
    const variable = variables.get(key);
    const paint = variable.codes
      ? paintClasses(variable, only, (code) => app.recolor(key, code))
      : paintScale(variable);
    byId("color").value = app.color = key;
    replace(byId("legend"), html("b", {}, variable.title), paint.legend);
    const colorsRepeat =
      key === "cluster" &&
      new Set(variable.keyed.map(([, color]) => color)).size < variable.keyed.length;
    map.paint(paint, colorsRepeat);
    byId("map").scrollIntoView({ block: "nearest" });
  },

  openTab(chosen, scroll = false) {
    for (const tab of TABS) {
      byId(tab).hidden = tab !== chosen;
      byId(`tab-${tab}`).setAttribute("aria-selected", tab === chosen);
    }
    if (scroll) byId(`tab-${chosen}`).scrollIntoView();
  },
};

function tooltipOf(unit) {
  const keys = new Set([app.color, "cluster", "label", "n"].filter((key) => variables.has(key)));
  const lines = [...keys].map((key) => {
    const { title, value, format } = variables.get(key);
    return html("div", {}, `${title}: ${format(value(unit))}`);
  });
  return [html("b", {}, nameOf(unit)), lines];
}

function setUpControls() {
  const groups = new Map();
  for (const { key, group, title } of variables.values()) {
    if (!groups.has(group)) groups.set(group, html("optgroup", { label: group }));
    groups.get(group).append(html("option", { value: key }, shorten(title, 60)));
  }
  replace(byId("color"), [...groups.values()]);
  const on = (id, event, listener) => byId(id).addEventListener(event, listener);
  on("color", "change", ({ target }) => app.recolor(target.value));
  on("view", "change", ({ target }) => map.viewFrom([...target.value].map(Number)));
  on("zoom-in", "click", () => map.zoom(2));
  on("zoom-out", "click", () => map.zoom(0.5));
  on("zoom-fit", "click", () => map.fit());
  for (const tab of TABS) on(`tab-${tab}`, "click", () => app.openTab(tab));
  byId("view-control").hidden = run.axes < 3;
  setUpSearch((unit) => app.choose(unit));
}

/** Show a frame of the sweep, or with null the run's own map. */
function slideTo(frame) {
  const { setting, values, notes, frames, start } = run.slider;
  const own = frame === null;
  const remark = own
    ? `Slide from ${values[0]} to ${values.at(-1)} to see how the map changes.`
    : [...notes[frame], "clusters and nearest units stay this run's"].join(" · ");
  byId("slider").value = frame ?? start;
  byId("slider-reset").disabled = own;
  replace(byId("slider-value"), own ? `Sweep ${setting}` : `${setting} = ${values[frame]}`);
  replace(byId("slider-note"), remark);
  map.moveTo(own ? run.points : frames[frame]);
}

function setUpSlider() {
  byId("sweep").hidden = false;
  byId("slider").max = run.slider.values.length - 1;
  // A click on the handle where it rests is no input event, yet asks for that frame.
  for (const event of ["input", "click"]) {
    byId("slider").addEventListener(event, ({ target }) => slideTo(target.valueAsNumber));
  }
  byId("slider-reset").addEventListener("click", () => slideTo(null));
  slideTo(null);
}

const map = new UnitMap(
  (unit, event) => unit !== null && app.choose(unit, event.shiftKey),
  tooltipOf,
);
setUpControls();
replace(byId("facts"), headerFacts(app));
replace(byId("clusters"), clustersPanel(app));
replace(byId("run"), runPanel());
map.moveTo(run.points);
if (run.slider) setUpSlider();
map.fit();
app.recolor("cluster");
await map.show();
app.pick([]);
document.body.dataset.ready = "";
