// Draws each chart from the traces and layout in its `data-chart`, in one look.

// plotly reads its own subset of HTML in labels, and templates in hover text.
function plain(text) {
  return String(text).replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
}

// Puts the theme's colour in place of each "--name", and escapes every other text that is shown.
function themed(value, key = "") {
  if (Array.isArray(value)) return value.map((item) => themed(item, key));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, themed(item, name)]));
  }
  if (typeof value !== "string" || ["tickformat", "customdata"].includes(key)) return value;
  return key.endsWith("color") ? colour(value.slice(2)) : plain(value).replaceAll("\n", "<br>");
}

// A point whose `customdata` is a fragment is a link.
function openPoint({ points: [{ customdata }] }) {
  if (customdata) document.dispatchEvent(new CustomEvent("open-fragment", { detail: customdata }));
}

async function plot(holder) {
  const [traces, { xaxis, yaxis, ...layout }] = themed(JSON.parse(holder.dataset.chart));
  const axis = { gridcolor: colour("rule"), linecolor: colour("rule"), zeroline: false, automargin: true };
  const look = {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("muted"), family: getComputedStyle(document.body).fontFamily, size: 12 },
    margin: { l: 8, r: 16, t: 24, b: 8 },
    showlegend: false,
    // A finger that drags over a chart means to scroll the page.
    dragmode: matchMedia("(any-pointer: coarse)").matches ? false : "zoom",
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
  };
  const config = { responsive: true, displaylogo: false, showSendToCloud: false, displayModeBar: false };
  await Plotly.react(holder, traces, { ...look, ...layout }, config);
  holder.removeAllListeners("plotly_click");
  holder.on("plotly_click", openPoint);
}

// A heavy page holds plotly as text until a chart is needed, so that the rest of it is usable sooner.
function drawChart(holder) {
  let started = false;
  const start = () => {
    if (started) return;
    started = true;
    if (!window.Plotly) document.head.append(element("script", {}, document.getElementById("plotly").textContent));
    drawNowAndOnThemeChange(() => plot(holder));
  };
  if (window.Plotly) return start();
  new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && start()).observe(holder);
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

document.querySelectorAll("[data-chart]").forEach(drawChart);
matchMedia("print").addEventListener("change", ({ matches }) => scaleForPrint(matches));
