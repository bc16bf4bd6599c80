// The page's data, its colours, and the formatting of times.
const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "{}");
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function timeUnit(nanoseconds) {
  return TIME_UNITS.find(([scale]) => Math.abs(nanoseconds) >= scale * 0.9995) ?? TIME_UNITS.at(-1);
}

function duration(nanoseconds) {
  const [scale, unit] = timeUnit(nanoseconds);
  const value = nanoseconds / scale;
  return `${scale === 1 || Math.abs(value) >= 100 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}

function drawNowAndOnThemeChange(draw) {
  draw();
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).addEventListener("change", draw);
}
