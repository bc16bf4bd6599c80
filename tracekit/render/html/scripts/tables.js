// Sorts, filters and pages a table. Each row has its cells' `texts`, their sort `keys`, and gives its `element()`.

const SCALES = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15 };
const FIRST_ROWS = 12;

// A figure sorts by its value in base units, and anything else as text.
function sortKey(text) {
  const [, number, unit] = text.match(/^<?([-+]?\d[\d,]*\.?\d*) ?(ns|µs|ms|s\b|[kMGTP](?=B|J|op))?/) ?? [];
  return number ? number.replaceAll(",", "") * (SCALES[unit] ?? 1) : text === "n/a" || !text ? -Infinity : text;
}

function compareKeys(one, other) {
  if (typeof one === "number" && typeof other === "number") return one === other ? 0 : one - other;
  if (typeof one !== typeof other) return typeof one === "number" ? -1 : 1;
  return one.localeCompare(other, "en", { numeric: true });
}

function makeInteractive(table, rows) {
  const holder = table.closest(".scroll");
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the table" });
  const more = element("button", { type: "button", className: "control" });
  let limit = rows.length > FIRST_ROWS + 4 ? FIRST_ROWS : Infinity;
  const update = () => {
    const wanted = filter.value.trim().toLowerCase();
    const kept = rows.filter(({ texts }) => !wanted || texts().join(" ").toLowerCase().includes(wanted));
    table.tBodies[0].replaceChildren(...kept.slice(0, limit).map((row) => row.element()));
    Object.assign(more, { hidden: kept.length <= limit, textContent: `Show more of ${kept.length.toLocaleString("en")}` });
  };
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    if (!header.textContent) return;
    header.replaceChildren(element("button", { type: "button", className: "sorter" }, ...header.childNodes));
    header.addEventListener("click", () => {
      const falling = header.ariaSort ? header.ariaSort === "ascending" : typeof rows[0].keys[column] === "number";
      headers.forEach((other) => (other.ariaSort = other !== header ? null : falling ? "descending" : "ascending"));
      rows.sort((one, other) => compareKeys(one.keys[column], other.keys[column]) * (falling ? -1 : 1));
      update();
    });
  });
  filter.addEventListener("input", update);
  more.addEventListener("click", () => {
    limit += 200;
    update();
  });
  if (rows.length > 10) holder.after(element("div", { className: "toolbar" }, filter, more));
  update();
}

for (const table of document.querySelectorAll(".scroll > table")) {
  const rows = [...table.tBodies[0].rows].map((row) => {
    const texts = [...row.cells].map((cell) => cell.textContent.trim());
    return { texts: () => texts, keys: texts.map(sortKey), element: () => row };
  });
  if (table.tHead && rows.length > 2) makeInteractive(table, rows);
}
