// The timeline's lanes, decoded, and lookups in them. Times are nanoseconds from the capture's start.
// An event is { lane, bar }: a lane, and a position in its arrays.

function runningSums(differences) {
  const sums = new Float64Array(differences);
  for (let place = 1; place < sums.length; place++) sums[place] += sums[place - 1];
  return sums;
}

// Each tie, such as `call` or `request`, becomes an array of the lane.
function decodeLane({ ties, gap, ...lane }, number) {
  const end = runningSums(gap.map((before, bar) => before + lane.length[bar]));
  const start = end.map((time, bar) => time - lane.length[bar]);
  const tied = Object.entries(ties).map(([name, differences]) => [name, runningSums(differences)]);
  return { ...lane, ...Object.fromEntries(tied), kind: "lane", number, start, end };
}

// The first position whose value is at least `time`.
function firstFrom(sorted, time) {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function* eventsBetween(lanes, from, to) {
  for (const lane of lanes) {
    for (let bar = firstFrom(lane.end, from); bar < lane.start.length && lane.start[bar] <= to; bar++) yield { lane, bar };
  }
}

function spanOf({ lane, bar }) {
  return [lane.start[bar], lane.end[bar]];
}

class Model {
  constructor(data) {
    this.regions = data.regions;
    this.groups = data.groups;
    this.looks = records(data.looks).map((look) => ({ ...look, label: look.label || look.name }));
    this.shapes = records(data.shapes);
    this.lanes = data.lanes.map(decodeLane);
    this.launches = this.findLaunches();
  }

  withRole(...roles) {
    return this.lanes.filter(({ role }) => roles.includes(role));
  }

  lookOf({ lane, bar }) {
    return this.looks[lane.look[bar]];
  }

  // Every call with the operations that it launched, by the call's number.
  findLaunches() {
    const launches = new Map();
    for (const lane of this.withRole("call")) {
      lane.call.forEach((number, bar) => launches.set(number, { call: { lane, bar }, operations: [] }));
    }
    for (const lane of this.withRole("operation")) {
      lane.call.forEach((number, bar) => launches.get(number)?.operations.push({ lane, bar }));
    }
    return launches;
  }

  // The launch that a call or an operation is part of, if the page holds its call.
  launchOf({ lane, bar }) {
    return this.launches.get(lane.call?.[bar]);
  }

  hasDetail(from, to) {
    return this.regions.some(([start, end]) => start <= from && to <= end);
  }

  // The events of a role, on a host event's thread, that hold it. The outermost is first.
  around(event, role) {
    const [start, end] = spanOf(event);
    const lanes = this.withRole(role).filter((lane) => lane.group === event.lane.group && lane !== event.lane);
    const holders = [...eventsBetween(lanes, start, start)].filter(({ lane, bar }) => lane.end[bar] >= end);
    const length = ({ lane, bar }) => lane.length[bar];
    return holders.sort((outer, inner) => length(inner) - length(outer));
  }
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
