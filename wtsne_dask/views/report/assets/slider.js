// The slider through a sweep. A frame is one of its maps, and null stands for the run's own.

/** The clusters that a frame found for itself, as a variable. */
function frameClusters(frame) {
  const { setting, values, clusters } = run.slider;
  const title = `cluster at ${setting} = ${values[frame]}`;
  return columnVariable("", { ...clusters[frame], title });
}

/** The variable that gives the colours now. */
function colorVariable({ color, frame, anew }) {
  return color === "cluster" && anew && frame !== null
    ? frameClusters(frame)
    : variables.get(color);
}

/** Scores of the frame's map, and of whichever clusters colour it. */
function frameRemarks({ color, frame, anew }) {
  const { notes, clusters } = run.slider;
  const ari = Number.isFinite(summary.ari) ? [`ARI ${fixed(summary.ari)}`] : [];
  const shown = anew
    ? ["this step's clusters", ...clusters[frame].scores]
    : ["this run's clusters", ...ari];
  const colored = color === "cluster" ? [shown.join(": ")] : [];
  return [...notes[frame], ...colored, "profiles and nearest units stay this run's"].join(" · ");
}

function showSlider(state) {
  const { setting, values, own, start } = run.slider;
  const resting = state.frame === null;
  const value = resting ? own : `${setting} = ${values[state.frame]}`;
  const hint = `This run's map. Slide from ${values[0]} to ${values.at(-1)} to see it change.`;
  byId("slider").value = state.frame ?? start;
  byId("slider").setAttribute("aria-valuetext", value);
  byId("slider-reset").disabled = resting;
  byId("anew").checked = state.anew;
  replace(byId("slider-value"), value);
  replace(byId("slider-note"), resting ? hint : frameRemarks(state));
}

function setUpSlider(app) {
  const { values, clusters, caution: text } = run.slider;
  byId("sweep").hidden = false;
  byId("slider").max = values.length - 1;
  byId("anew-control").hidden = !clusters;
  replace(byId("slider-caution"), text).hidden = !text;
  // A class's code means nothing among another frame's clusters.
  const only = (anew) => (anew && app.state.color === "cluster" ? null : app.state.only);
  const slide = (frame) => app.change({ frame, only: only(app.state.anew) }, { step: false });
  // A click on the handle where it rests is no input event, yet asks for that frame.
  for (const event of ["input", "click"])
    on("slider", event, ({ target }) => slide(target.valueAsNumber));
  on("slider-reset", "click", () => {
    byId("slider").focus();
    slide(null);
  });
  on("anew", "change", ({ target }) => app.change({ anew: target.checked, only: only(true) }));
}
