// What lies under the pointer, in words.

function barAt(timeline, x, y) {
  const { rows, view } = timeline;
  const row = rows.find(({ top, bottom }) => y >= top && y < bottom);
  if (!row || x < view.left || row.kind === "heading") return null;
  if (row.kind !== "lane") return { row };
  const near = [...barsBetween(row, view.time(x - 2), view.time(x + 2))];
  const distance = (bar) => Math.max(row.start[bar] - view.time(x), view.time(x) - row.end[bar]);
  return near.length ? { row, bar: near.reduce((best, bar) => (distance(bar) < distance(best) ? bar : best)) } : null;
}

function describeBar({ row, bar }, timeline) {
  const lines = [timeline.data.looks[row.look[bar]][0], `${duration(row.length[bar])}, at ${(row.start[bar] / 1e9).toFixed(6)} s`];
  if (row.ids) lines.push(`${DATA.unit} ${row.ids[row.tie[bar]]}`);
  const launch = row.role === "operation" && timeline.launches.get(row.tie[bar]);
  if (launch) lines.push(`starts ${duration(row.start[bar] - launch.call.row.start[launch.call.bar])} after its launch`);
  return lines.join("\n");
}

function describe(found, timeline, x) {
  const { row } = found;
  if (row.kind === "lane") return describeBar(found, timeline);
  const time = timeline.view.time(x);
  if (row.kind === "power") return time < row.time[0] || time > row.time.at(-1) ? "" : `${wattsAt(row, time).toFixed(0)} W`;
  const shares = row.shares.map(([look, bins]) => [timeline.data.looks[look][0], binShare(timeline.view, bins, x)]);
  const largest = shares.filter(([, share]) => share >= 0.01).sort((one, other) => other[1] - one[1]);
  return largest.map(([label, share]) => `${label} ${Math.round(100 * share)}%`).join("\n");
}

function showTip(tip, text, x, y) {
  Object.assign(tip, { hidden: !text, textContent: text });
  Object.assign(tip.style, { top: `${y + 16}px`, left: "0" });
  tip.style.left = `${Math.max(0, Math.min(x + 12, tip.parentElement.clientWidth - tip.offsetWidth - 1))}px`;
}
