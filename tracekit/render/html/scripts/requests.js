// The table of requests, slowest first. Each id opens its request on the timeline.

function requestFragment({ row, start, end }) {
  return `#request=${row}&mark=${start}:${end}`;
}

function requestRow(request, columns) {
  const cell = ({ key, format }) => {
    const value = request[key];
    if (format === "id") return element("td", { className: "term" }, link(requestFragment(request), value));
    if (format === "term") return element("td", { className: "term" }, swatch(value), DATA.words[value]);
    if (format === "text") return element("td", {}, value ?? "");
    const show = { duration, timestamp, count: thousands }[format];
    return element("td", { className: "n" }, value === null ? "n/a" : show(value));
  };
  return {
    id: request.id,
    names: [request.id, request.tenant ?? "", DATA.words[request.term]],
    keys: columns.map(({ key }) => request[key] ?? -Infinity),
    element: () => element("tr", {}, ...columns.map(cell)),
  };
}

function fillRequests(table) {
  const columns = [...table.tHead.rows[0].cells].map((header) => header.dataset);
  const slowestFirst = records(DATA.points).sort((first, second) => second.time - first.time);
  const hint = DATA.points.tenant ? "Filter by id, tenant or part" : "Filter by id or part";
  makeInteractive(table, slowestFirst.map((request) => requestRow(request, columns)), hint);
}

fillRequests(document.querySelector("#requests"));
