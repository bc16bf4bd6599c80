// One look for every plotly chart.

// plotly reads its own subset of HTML in labels, and templates in hover text.
function plain(text) {
  return String(text).replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function plot(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = { gridcolor: colour("rule"), linecolor: colour("rule"), zeroline: false, automargin: true };
  const look = {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("muted"), family: getComputedStyle(document.body).fontFamily, size: 12 },
    margin: { l: 8, r: 16, t: 24, b: 8 },
    showlegend: false,
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  const config = { responsive: true, displaylogo: false, showSendToCloud: false, displayModeBar: false };
  return Plotly.react(id, traces, { ...look, ...layout }, config);
}

function timeAxis(largest, logarithmic = false) {
  const [scale, unit] = timeUnit(largest);
  const ticks = logarithmic ? { type: "log", dtick: "D2", minorloglabels: "complete", exponentformat: "none" } : {};
  return { scale, axis: { ticksuffix: ` ${unit}`, ...ticks } };
}

// A heavy page holds plotly as text until a chart is needed, so that the rest of it is usable sooner.
function drawChart(holder, draw) {
  let started = false;
  const start = () => {
    if (started) return;
    started = true;
    if (!window.Plotly) document.head.append(element("script", {}, document.getElementById("plotly").textContent));
    drawNowAndOnThemeChange(draw);
  };
  if (window.Plotly) return start();
  new IntersectionObserver((seen) => seen.some((one) => one.isIntersecting) && start()).observe(holder);
  addEventListener("beforeprint", start);
}

// plotly does not lay out again for paper, so its drawings are made to scale instead.
function scaleForPrint(printing) {
  for (const drawing of document.querySelectorAll(".main-svg")) {
    const box = `0 0 ${drawing.getAttribute("width")} ${drawing.getAttribute("height")}`;
    if (printing) drawing.setAttribute("viewBox", box);
    else drawing.removeAttribute("viewBox");
  }
}

matchMedia("print").addEventListener("change", ({ matches }) => scaleForPrint(matches));
