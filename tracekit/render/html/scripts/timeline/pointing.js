// What lies under the pointer, and the tooltip that says so.

// A bar this many pixels from the pointer still counts, since many are thinner than a pixel.
const REACH = 3;

function eventAt(view, lane, x) {
  if (lane?.kind !== "lane" || x < view.left) return null;
  const time = view.time(x);
  const distance = ({ bar }) => Math.max(lane.start[bar] - time, time - lane.end[bar]);
  const near = [...eventsBetween([lane], view.time(x - REACH), view.time(x + REACH))];
  return near.length ? near.reduce((best, event) => (distance(event) < distance(best) ? event : best)) : null;
}

function describeEvent({ model, units }, event) {
  const { lane, bar } = event;
  const lines = [model.lookOf(event).label, `${duration(lane.length[bar])}, at ${timestamp(lane.start[bar])}`];
  if (lane.role === "request") lines.push(`${DATA.unit} ${units.requests.get(lane.request[bar]).id}`);
  if (lane.role === "batch") lines.push(batchName(units.owners.get(lane.owner[bar])));
  const call = lane.role === "operation" && model.launchOf(event)?.call;
  if (call) lines.push(`starts ${duration(lane.start[bar] - spanOf(call)[0])} after its launch`);
  return lines.join("\n");
}

function describeStrip({ model, view }, strip, x) {
  const shares = strip.shares.map(([look, bins]) => [model.looks[look].label, binShare(view, bins, x)]);
  const largestFirst = shares.filter(([, share]) => share >= 0.01).sort((first, second) => second[1] - first[1]);
  return largestFirst.map(([label, share]) => `${label} ${Math.round(100 * share)}%`).join("\n");
}

function describePoint(timeline, { row, event, x }) {
  if (event) return describeEvent(timeline, event);
  if (!row || x < timeline.view.left) return "";
  if (row.kind === "strip") return describeStrip(timeline, row, x);
  const time = timeline.view.time(x);
  const sampled = row.kind === "power" && time >= row.time[0] && time <= row.time.at(-1);
  return sampled ? `${wattsAt(row, time).toFixed(0)} W` : "";
}

function showTip(tip, text, { x, y }) {
  Object.assign(tip, { hidden: !text, textContent: text });
  if (!text) return;
  Object.assign(tip.style, { top: `${y + 16}px`, left: "0" });
  tip.style.left = `${Math.max(0, Math.min(x + 12, tip.parentElement.clientWidth - tip.offsetWidth - 1))}px`;
}
