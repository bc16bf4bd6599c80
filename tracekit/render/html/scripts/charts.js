// The report's charts.

function drawTerms() {
  const total = (group) => DATA.terms.reduce((sum, row) => sum + row[group], 0);
  const { scale, axis } = timeAxis(Math.max(total("median"), total("tail")));
  const traces = DATA.terms.map((row) => ({
    type: "bar",
    orientation: "h",
    y: ["p95 and up ", "around p50 "],
    x: [row.tail / scale, row.median / scale],
    hovertext: [row.tail, row.median].map((time) => `${row.term}: ${duration(time)}`),
    hoverinfo: "text",
    text: [row.tail, row.median].map((time) => (time > total("tail") * 0.07 ? row.term : "")),
    textposition: "inside",
    insidetextanchor: "middle",
    marker: { color: colour(row.term), line: { color: colour("page"), width: 1 } },
  }));
  const uniformtext = { mode: "hide", minsize: 11 };
  plot("terms-chart", traces, { barmode: "stack", uniformtext, xaxis: axis, margin: { l: 8, r: 16, t: 4, b: 8 } });
}

function drawHistogram() {
  const { edges, counts, log } = DATA.histogram;
  const { scale, axis } = timeAxis(DATA.percentiles.p95, log);
  const marks = Object.entries(DATA.percentiles);
  if (DATA.deadline) marks.push(["deadline", DATA.deadline]);
  const bars = {
    type: "bar",
    x: counts.map((_, bin) => edges[bin] / scale),
    width: counts.map((_, bin) => (edges[bin + 1] - edges[bin]) / scale),
    offset: 0,
    y: counts,
    hovertext: counts.map((count, bin) => `${count} from ${duration(edges[bin])} to ${duration(edges[bin + 1])}`),
    hoverinfo: "text",
    marker: { color: colour("range"), line: { color: colour("page"), width: 0.5 } },
  };
  const ink = (name) => colour(name === "deadline" ? "host_gap" : "ink");
  plot("histogram-chart", [bars], {
    xaxis: { ...axis, title: { text: "latency" } },
    yaxis: { title: { text: "count" } },
    shapes: marks.map(([name, time]) => ({
      type: "line", x0: time / scale, x1: time / scale, yref: "paper", y0: 0, y1: 1,
      line: { color: ink(name), width: 1, dash: "dot" },
    })),
    annotations: marks.map(([name, time]) => ({
      text: name, x: log ? Math.log10(time / scale) : time / scale, yref: "paper", y: 1, showarrow: false,
      xanchor: name === "p50" ? "right" : "left", yanchor: name === "deadline" ? "top" : "bottom",
      font: { color: ink(name) },
    })),
  });
}

function drawRun() {
  const { id, start, latency, term } = DATA.points;
  const x = timeAxis(start.at(-1));
  const y = timeAxis(DATA.percentiles.p95, DATA.histogram.log);
  const traces = [...new Set(term)].map((largest) => {
    const rows = [...term.keys()].filter((row) => term[row] === largest);
    return {
      type: "scatter",
      mode: "markers",
      name: largest,
      x: rows.map((row) => start[row] / x.scale),
      y: rows.map((row) => latency[row] / y.scale),
      customdata: rows.map((row) => [start[row], start[row] + latency[row]]),
      hovertext: rows.map((row) => `${DATA.unit} ${plain(id[row])}: ${duration(latency[row])}`),
      hoverinfo: "text",
      marker: { color: colour(largest), size: term.length > 500 ? 4 : 7 },
    };
  });
  const deadline = {
    type: "line", xref: "paper", x0: 0, x1: 1, y0: DATA.deadline / y.scale, y1: DATA.deadline / y.scale,
    line: { color: colour("host_gap"), width: 1, dash: "dot" },
  };
  plot("run-chart", traces, {
    xaxis: { ...x.axis, title: { text: "start" } },
    yaxis: { ...y.axis, rangemode: "tozero" },
    shapes: DATA.deadline ? [deadline] : [],
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
  }).then((chart) => {
    chart.removeAllListeners("plotly_click");
    chart.on("plotly_click", openPoint);
  });
}

function openPoint({ points }) {
  document.dispatchEvent(new CustomEvent("open-place", { detail: points[0].customdata }));
}

for (const [id, draw] of Object.entries({ "terms-chart": drawTerms, "histogram-chart": drawHistogram, "run-chart": drawRun })) {
  drawChart(document.getElementById(id), draw);
}
