// The table of requests, slowest first. Each id opens its request on the timeline.

function requestRow({ id, start, latency, term, terms }, row) {
  const keys = [id[row], start[row], latency[row], term[row], ...terms.map((times) => times[row])];
  const texts = () => keys.map((key, column) => (column === 1 ? `${(key / 1e9).toFixed(6)} s` : typeof key === "number" ? duration(key) : key));
  const build = () => {
    const cells = texts().map((text, column) => element("td", { className: typeof keys[column] === "number" ? "n" : "term" }, text));
    cells[0].replaceChildren(element("a", { href: `#mark=${start[row]}:${start[row] + latency[row]}` }, id[row]));
    cells[3].prepend(element("span", { className: "swatch", style: `background: var(--${term[row]})` }));
    return element("tr", {}, ...cells);
  };
  return { keys, texts, element: build };
}

makeInteractive(
  document.querySelector("#requests table"),
  DATA.points.id.map((_, row) => requestRow(DATA.points, row)).sort((one, other) => other.keys[2] - one.keys[2]),
);
