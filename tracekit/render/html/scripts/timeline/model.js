// The timeline's rows, decoded and laid out, and lookups in them. Times are nanoseconds from the capture's start.

const HEIGHTS = { heading: 22, lane: 18, thin: 7, strip: 36 };

function runningSums(differences) {
  const sums = new Float64Array(differences);
  for (let place = 1; place < sums.length; place++) sums[place] += sums[place - 1];
  return sums;
}

function decodeLane(lane) {
  const end = runningSums(lane.gap.map((gap, bar) => gap + lane.length[bar]));
  const start = end.map((time, bar) => time - lane.length[bar]);
  return { ...lane, kind: "lane", start, end, tie: lane.tie && runningSums(lane.tie) };
}

function layOutRows({ strips, lanes, power }) {
  const parts = [
    ...strips.map((strip) => ({ ...strip, kind: "strip" })),
    ...lanes.filter((lane) => !lane.group.startsWith("Thread")).map(decodeLane),
    ...power.map((sensor) => ({ ...sensor, kind: "power", group: "Power", peak: Math.max(1, ...sensor.watts) })),
    ...lanes.filter((lane) => lane.group.startsWith("Thread")).map(decodeLane),
  ];
  const rows = [];
  const add = (row, height) => rows.push({ ...row, top: (rows.at(-1)?.bottom ?? 0), bottom: (rows.at(-1)?.bottom ?? 0) + height });
  for (const part of parts) {
    if (part.group !== rows.at(-1)?.group) add({ kind: "heading", group: part.group }, HEIGHTS.heading);
    const crowded = part.role === "request" && lanes.filter((lane) => lane.role === "request").length > 8;
    add(part, part.kind !== "lane" ? HEIGHTS.strip : crowded ? HEIGHTS.thin : HEIGHTS.lane);
  }
  return rows;
}

// The first position whose value is at least `time`.
function firstFrom(sorted, time) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function* barsBetween(lane, from, to) {
  for (let bar = firstFrom(lane.end, from); bar < lane.start.length && lane.start[bar] <= to; bar++) yield bar;
}

// Every launch call with each of its operations, by the call's number.
function findLaunches(rows) {
  const launches = new Map();
  for (const role of ["call", "operation"]) {
    for (const row of rows.filter((one) => one.role === role)) {
      row.tie.forEach((call, bar) => {
        if (role === "call") launches.set(call, { call: { row, bar }, operations: [] });
        else launches.get(call)?.operations.push({ row, bar });
      });
    }
  }
  return launches;
}

function wattsAt({ time, watts }, moment) {
  const after = Math.min(Math.max(firstFrom(time, moment), 1), time.length - 1);
  const share = (moment - time[after - 1]) / (time[after] - time[after - 1] || 1);
  return watts[after - 1] + (watts[after] - watts[after - 1]) * share;
}

// The mean of an overview's bins under one pixel, as a fraction.
function binShare(view, bins, x) {
  const [low, high] = view.extent;
  const [first, last] = [x, x + 1].map((edge) => Math.floor(((view.time(edge) - low) / (high - low)) * bins.length));
  const under = bins.slice(Math.max(first, 0), Math.max(last, first + 1, 0));
  return under.length ? under.reduce((sum, share) => sum + share) / under.length / 100 : 0;
}
