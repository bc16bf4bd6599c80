// Draws the charts that come with their traces and layout ready.

function themed(value, key = "") {
  if (Array.isArray(value)) return value.map((item) => themed(item, key));
  if (value && typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, themed(item, name)]));
  }
  if (typeof value !== "string" || key === "tickformat") return value;
  return key.endsWith("color") ? colour(value.slice(2)) : plain(value).replaceAll("\n", "<br>");
}

for (const holder of document.querySelectorAll("[data-chart]")) {
  drawChart(holder, () => plot(holder, ...themed(JSON.parse(holder.dataset.chart))));
}
