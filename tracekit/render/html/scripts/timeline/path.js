// The critical path, traced through the streams and threads on which it runs.

// The lane on which a stretch of the path is marked: its stream's, or its thread's calls.
function laneOfStretch(model, { start_ns, end_ns, pid, tid, device, stream }) {
  const isInProcess = (holder) => pid === null || holder.pid === pid;
  if (tid !== null) {
    const own = model.lanes.filter(({ group }) => model.groups[group].tid === tid && isInProcess(model.groups[group]));
    return own.find(({ role }) => role === "call") ?? own[0];
  }
  const isOnStream = (shape) => shape.stream === stream && isInProcess(shape);
  const lanes = model.withRole("operation").filter(({ group }) => model.groups[group].device === device);
  // A wait for the GPU to start ends where the stream's next operation begins, so the edges count.
  return [...eventsBetween(lanes, start_ns, end_ns)].find(({ lane, bar }) => isOnStream(model.shapes[lane.shape[bar]]))?.lane;
}

function pathSubject({ model, data }) {
  const [lane] = model.withRole("path");
  const span = [lane.start[0], lane.end.at(-1)];
  const times = new Map();
  lane.length.forEach((length, bar) => {
    const { label } = model.lookOf({ lane, bar });
    times.set(label, (times.get(label) ?? 0) + length);
  });
  const longestFirst = [...times].sort((first, second) => second[1] - first[1]);
  const facts = [["Runs through", ...listed(longestFirst, ([label, time]) => `${label} (${duration(time)})`)]];
  const trail = data.path.map((stretch) => ({ lane: laneOfStretch(model, stretch), from: stretch.start_ns, to: stretch.end_ns }));
  const note = `The chain of work and waits that sets a typical ${DATA.unit}'s time. Work off the line is hidden behind it.`;
  return { title: "Critical path", note, span, facts, address: "path=typical", lane, trail };
}
