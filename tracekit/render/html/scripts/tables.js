// Sorts, filters and pages a table. A row has a sort key for each cell, the `names` that a filter looks in, and gives its `element()`.

const SCALES = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15 };
const FIRST_ROWS = 12;
const MORE_ROWS = 200;
// A table with fewer rows is read at a glance.
const FEWEST_ROWS = 3;

// A figure sorts by its value in base units, and anything else as text.
function sortKey(text) {
  const [, number, unit] = text.match(/^<?([-+]?\d[\d,]*\.?\d*) ?(ns|µs|ms|s\b|[kMGTP](?=B|J|op|FLOP))?/) ?? [];
  if (number) return number.replaceAll(",", "") * (SCALES[unit] ?? 1);
  return text === "n/a" || !text ? -Infinity : text;
}

function compareKeys(first, second) {
  if (typeof first !== typeof second) return typeof first === "number" ? -1 : 1;
  if (typeof first === "number") return first === second ? 0 : first - second;
  return first.localeCompare(second, "en", { numeric: true });
}

// A row whose id is exactly what was typed stands alone.
function rowsMatching(rows, typed) {
  if (!typed) return rows;
  const identified = rows.filter(({ id }) => id === typed);
  const matches = textMatcher(typed);
  return identified.length ? identified : rows.filter(({ names }) => names.some(matches));
}

function addSorting(table, rows, update) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    if (!header.textContent) return;
    header.replaceChildren(element("button", { type: "button", className: "sorter" }, ...header.childNodes));
    header.addEventListener("click", () => {
      const falling = header.ariaSort ? header.ariaSort === "ascending" : typeof rows[0].keys[column] === "number";
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = falling ? "descending" : "ascending";
      rows.sort((first, second) => compareKeys(first.keys[column], second.keys[column]) * (falling ? -1 : 1));
      update();
    });
  });
}

function makeInteractive(table, rows, placeholder = "Filter") {
  const filter = element("input", { type: "search", placeholder, ariaLabel: "Filter the table" });
  const count = element("output", { className: "muted" });
  const more = element("button", { type: "button", className: "control more-rows" });
  // A button that would reveal only a few rows is not worth a click.
  let limit = rows.length > FIRST_ROWS + FEWEST_ROWS ? FIRST_ROWS : Infinity;
  const update = () => {
    const kept = rowsMatching(rows, filter.value.trim());
    table.tBodies[0].replaceChildren(...kept.slice(0, limit).map((row) => row.element()));
    count.textContent = kept.length < rows.length ? `${thousands(kept.length)} of ${thousands(rows.length)}` : "";
    Object.assign(more, { hidden: kept.length <= limit, textContent: `Show more of ${thousands(kept.length)}` });
  };
  addSorting(table, rows, update);
  filter.addEventListener("input", update);
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    update();
  });
  table.parentElement.before(element("div", { className: "toolbar filter" }, filter, count));
  table.parentElement.after(more);
  update();
}

for (const table of document.querySelectorAll("table.listing")) {
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = (cell) => cell.textContent.trim();
    const cells = [...row.cells];
    const names = cells.filter((cell, column) => !column || !cell.matches(".n")).map(text);
    return { names, keys: cells.map(text).map(sortKey), element: () => row };
  });
  if (rows.length >= FEWEST_ROWS) makeInteractive(table, rows);
}
