// Power and goodput over time, on one axis.
const SENSOR_COLOURS = ["queue", "transfer_in", "kernel", "host_gap", "communication", "host_pre", "transfer_out", "dwell"];

function drawEnergy() {
  const { lines, interval, settled, goodput, outages } = DATA.energy;
  const edges = lines.flatMap(({ time }) => [time[0], time.at(-1)]);
  if (goodput) edges.push(goodput.start, goodput.start + goodput.bin * goodput.rates.length);
  const { scale, axis } = timeAxis(Math.max(...edges.map(Math.abs)));
  const xaxis = { ...axis, range: [Math.min(...edges) / scale, Math.max(...edges) / scale] };
  const margin = { l: 64, r: 16, t: 28, b: 8 };
  const band = ([from, to], fill) => ({
    type: "rect", x0: from / scale, x1: to / scale, yref: "paper", y0: 0, y1: 1,
    fillcolor: colour(fill), opacity: 0.15, line: { width: 0 }, layer: "below",
  });
  if (lines.length) {
    const traces = lines.map(({ name, time, watts }, index) => ({
      type: "scatter", mode: time.length < 40 ? "lines+markers" : "lines", name: plain(name),
      x: time.map((moment) => moment / scale), y: watts,
      line: { color: colour(SENSOR_COLOURS[index % SENSOR_COLOURS.length]), width: 1.5 },
    }));
    const mark = { x0: settled / scale, x1: settled / scale, yref: "paper", y0: 0, y1: 1 };
    plot("power-chart", traces, {
      xaxis, margin, yaxis: { ticksuffix: " W", rangemode: "tozero" },
      shapes: [band(interval, "range"), ...(settled ? [{ type: "line", ...mark, line: { color: colour("ink"), width: 1, dash: "dot" } }] : [])],
      annotations: settled ? [{ text: "settled", x: settled / scale, yref: "paper", y: 0, xanchor: "left", showarrow: false }] : [],
      showlegend: lines.length > 1, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    });
  }
  if (goodput) {
    const rates = [...goodput.rates, goodput.rates.at(-1)];
    const steps = {
      type: "scatter", mode: "lines", x: rates.map((_, bin) => (goodput.start + bin * goodput.bin) / scale), y: rates,
      line: { color: colour("kernel"), width: 1.5, shape: "hv" },
    };
    const shapes = outages.map((outage) => band(outage, "host_gap"));
    plot("goodput-chart", [steps], { xaxis, margin, shapes, yaxis: { ticksuffix: "/s", rangemode: "tozero" } });
  }
}

drawNowAndOnThemeChange(drawEnergy);
