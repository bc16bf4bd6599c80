// What every page has: its data, its colours, and the formatting of times.
const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "{}");
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

// Children that are strings become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function link(href, ...children) {
  return element("a", { href }, ...children);
}

function swatch(name) {
  return element("span", { className: "swatch", style: `background: var(--${name})` });
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Dark or white, whichever can be read on a colour such as "#009e73".
function inkOn(background) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(background.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#14171b" : "#ffffff";
}

function timeUnit(nanoseconds) {
  return TIME_UNITS.find(([scale]) => Math.abs(nanoseconds) >= scale * 0.9995) ?? TIME_UNITS.at(-1);
}

function duration(nanoseconds) {
  const [scale, unit] = timeUnit(nanoseconds);
  const value = nanoseconds / scale;
  return `${scale === 1 || Math.abs(value) >= 100 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}

function timestamp(nanoseconds, decimals = 6) {
  return `${(nanoseconds / 1e9).toFixed(decimals)} s`;
}

function thousands(count) {
  return count.toLocaleString("en");
}

function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

// A test for texts that hold what was typed. A typed number matches only a whole number, so 12 does not find 128.
function textMatcher(typed) {
  const literal = typed.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = new RegExp(literal.replace(/^(?=\d)/, "(?<!\\d)").replace(/(?<=\d)$/, "(?!\\d)"), "i");
  return (text) => pattern.test(text);
}

// Turns { a: [1, 2], b: [3, 4] } into [{ a: 1, b: 3 }, { a: 2, b: 4 }].
function records(columns) {
  const entries = Object.entries(columns);
  return entries[0][1].map((_, row) => Object.fromEntries(entries.map(([name, values]) => [name, values[row]])));
}

function drawNowAndOnThemeChange(draw) {
  draw();
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).addEventListener("change", draw);
}

// No line of a verdict breaks between a number and its unit.
for (const text of document.querySelectorAll(".verdict h2, .verdict p")) {
  const pieces = text.textContent.split(/(\d[\d.,]{0,20} (?:[nµm]?s|[kMGTP]?(?:B|J|W|FLOP))\b)/);
  text.replaceChildren(...pieces.map((piece, place) => (place % 2 ? element("span", { className: "figure" }, piece) : piece)));
}
