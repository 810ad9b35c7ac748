// Building the page. Text only ever becomes text nodes, so a name cannot turn into markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return replace(node, children);
}

/** Set a node's children. Lists are flattened, and false, null and "" are skipped. */
function replace(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const heading = (text) => html("h3", {}, text);
const note = (...text) => html("p", { class: "note" }, text);
const link = (text, onclick) => html("button", { class: "link", onclick }, text);

function swatch(color, marker = "circle") {
  return html("span", { class: `swatch ${marker}`, style: `background: ${color}` });
}

function table(head, rows, attributes = {}) {
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  return html(
    "table",
    attributes,
    head && row("th", head),
    rows.map((cells) => row("td", cells)),
  );
}

const range = (length) => Array.from({ length }, (_, i) => i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const whole = (value) => Math.round(value).toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const fixed = (value, digits = 2) =>
  Number(value.toFixed(digits)).toFixed(digits).replace("-", "−");

/** Three digits, or more where they are needed to see differences as small as `scale`. */
function number(value, scale = 0) {
  if (!Number.isFinite(value)) return "undefined";
  const size = Math.abs(value);
  if (size <= 1e-6 * scale) return "0";
  const digits = scale ? clamp(Math.floor(Math.log10(size / scale)) + 3, 3, 15) : 3;
  const extreme = size < 1e-4 || size >= 1e15;
  const text = value.toLocaleString("en-US", {
    minimumSignificantDigits: 3,
    maximumSignificantDigits: digits,
  });
  return (extreme ? value.toExponential(digits - 1) : text).replace(/^-/, "−");
}
