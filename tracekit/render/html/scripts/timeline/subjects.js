// What can be pinned: an event, a request, a batch or a measured span.
// A subject has a `title`, a `span`, `facts` as [label, ...content], and the `address` that opens it again.
// It may also have a `fullName`, the `event` to outline, the `lane` to scroll to, a wider `reach` to show,
// a `trail` to draw through the lanes, and a test for the bars that stay `bright`.

const MOST_LISTED = 6;

function eventLink(model, event) {
  return link(`#event=${event.lane.number}:${event.bar}`, model.lookOf(event).label);
}

function requestLink(request) {
  return link(`#request=${request.row}`, `${DATA.unit} ${request.id}`);
}

function ownerLink(units, owner) {
  if (!owner) return "other work";
  if (units.batched) return link(`#batch=${owner.row}`, batchName(owner));
  const [request] = units.requestsOf(owner);
  return request ? requestLink(request) : `another ${DATA.unit}`;
}

function batchName(owner) {
  return owner.name ?? `batch ${owner.row}`;
}

function joined(parts, separator) {
  return parts.flatMap((part, place) => (place ? [separator, part] : [part])).flat();
}

function listed(items, show) {
  const more = items.length > MOST_LISTED ? [` and ${thousands(items.length - MOST_LISTED)} more`] : [];
  return [...joined(items.slice(0, MOST_LISTED).map(show), ", "), ...more];
}

function timeFacts([start, end], measure = "Duration") {
  return [["Start", timestamp(start, 9)], ["End", timestamp(end, 9)], [measure, duration(end - start)]];
}

function shapeFacts(shape, length) {
  const dimensions = (what) => [..."xyz"].map((axis) => shape[`${what}_${axis}`] ?? 1).join(" × ");
  const bytes = (count) => `${thousands(count)} bytes`;
  const facts = [["Stream", `${shape.stream ?? "none"}`]];
  if (shape.grid_x !== null) facts.push(["Grid", dimensions("grid")]);
  if (shape.block_x !== null) facts.push(["Block", dimensions("block")]);
  if (shape.registers) facts.push(["Registers", `${shape.registers} per thread`]);
  if (shape.shared_bytes) facts.push(["Shared memory", `${bytes(shape.shared_bytes)} per block`]);
  if (shape.bytes !== null) facts.push(["Size", bytes(shape.bytes)]);
  if (shape.bytes && length) facts.push(["Rate", `${Number((shape.bytes / length).toPrecision(3))} GB/s`]);
  if (shape.source && shape.destination) facts.push(["Memory", `${shape.source} to ${shape.destination}`]);
  return facts;
}

// What holds a host event, as links. Outside the detailed stretches the list would have holes, so it is empty.
function linksAround(model, hostEvent, role) {
  const [start] = spanOf(hostEvent);
  return model.hasDetail(start, start) ? model.around(hostEvent, role).map((holder) => eventLink(model, holder)) : [];
}

function pythonFact(model, hostEvent) {
  return ["Python", ...joined(linksAround(model, hostEvent, "python").slice(-MOST_LISTED), " › ")];
}

function operationFacts({ model, units, ranges }, event) {
  const { lane, bar } = event;
  const facts = shapeFacts(model.shapes[lane.shape[bar]], lane.length[bar]);
  const { kernel_class } = model.lookOf(event);
  if (kernel_class) facts.push(["Class", swatch(kernel_class), kernel_class]);
  const call = model.launchOf(event)?.call;
  if (call) {
    const lead = duration(lane.start[bar] - spanOf(call)[0]);
    facts.push(["Launched by", eventLink(model, call), ` on ${model.groups[call.lane.group].title}, ${lead} earlier`]);
  }
  const path = ranges.aroundOperation(event, call).map(({ label, range }) => (range ? eventLink(model, range) : label));
  facts.push(["Range", ...joined(path, " › ")]);
  if (call) facts.push(pythonFact(model, call));
  const owner = units.owners.get(lane.owner[bar]);
  if (owner && units.batched) facts.push(["Batch", ownerLink(units, owner)]);
  if (owner) facts.push([capitalized(DATA.unit), ...listed(units.requestsOf(owner), requestLink)]);
  return facts;
}

function hostFacts({ model }, event) {
  const launched = model.launchOf(event)?.operations ?? [];
  return [
    ["Range", ...joined(linksAround(model, event, "range"), " › ")],
    pythonFact(model, event),
    ["Launched", ...listed(launched, (operation) => eventLink(model, operation))],
  ];
}

function eventSubject(timeline, event) {
  const { lane, bar } = event;
  const { label, name, meaning } = timeline.model.lookOf(event);
  const group = timeline.model.groups[lane.group];
  const facts = timeFacts(spanOf(event));
  if (meaning) facts.push(["Meaning", meaning]);
  if (lane.role === "operation") facts.push(...operationFacts(timeline, event));
  if (group.kind === "thread") facts.push(...hostFacts(timeline, event));
  const address = `event=${lane.number}:${bar}`;
  const subject = { title: label, note: group.title, fullName: name, span: spanOf(event), facts, address, event, lane };
  return lane.role === "range" ? withLaunches(timeline, subject) : subject;
}

// The GPU runs behind the host, so a range's view reaches to the end of the work that it launched.
function withLaunches({ model, ranges }, subject) {
  const launched = ranges.launchedIn(subject.event);
  if (!launched.length) return subject;
  const spans = launched.map(spanOf);
  const end = spans.reduce((latest, span) => Math.max(latest, span[1]), subject.span[1]);
  const longestFirst = launched.sort((first, second) => second.lane.length[second.bar] - first.lane.length[first.bar]);
  const facts = [
    ...subject.facts,
    [model.hasDetail(subject.span[0], end) ? "GPU time" : "GPU time in this page", duration(coveredTime(spans))],
    ["Launched", ...listed(longestFirst, (operation) => eventLink(model, operation))],
  ];
  return { ...subject, facts, reach: [subject.span[0], end] };
}

function waitFacts({ model, units }, request, owners) {
  const blame = (ahead) => {
    const longestFirst = ahead.sort((first, second) => second[1] - first[1]);
    return listed(longestFirst, ([owner, time]) => [ownerLink(units, owner), ` (${duration(time)})`]);
  };
  const facts = [];
  const [first] = owners;
  if (units.batched && first?.start > request.start) {
    const ahead = units.batchesAhead(request, first);
    facts.push(["Waited for its batch", duration(first.start - request.start), ...(ahead.length ? [", behind ", ...blame(ahead)] : [])]);
  }
  facts.push(["Waited on the GPU behind", ...blame(units.workAhead(request))]);
  if (!model.hasDetail(request.start, request.end)) facts.push(["Incomplete", "This page has detail for only part of its time."]);
  return facts;
}

function requestSubject(timeline, request) {
  const { units } = timeline;
  const owners = units.ownersOf(request);
  const span = [request.start, request.end];
  const facts = timeFacts(span, DATA.steps ? "From launch to completion" : "Latency");
  if (request.tenant) facts.push(["Tenant", request.tenant]);
  if (request.left_out) facts.push(["Left out", request.left_out]);
  if (units.batched) {
    const served = listed(owners, (owner) => [ownerLink(units, owner), ` (size ${owner.size})`]);
    facts.push(["Served by", ...(owners.length ? served : ["no batch in the capture"])]);
  }
  facts.push(...waitFacts(timeline, request, owners));
  const bright = units.highlighter([request], owners);
  const lane = units.barsOf(request)[0]?.lane;
  return { title: `${DATA.unit} ${request.id}`, span, facts, address: `request=${request.row}`, bright, lane };
}

function batchSubject({ model, units }, owner) {
  const members = units.requestsOf(owner);
  const span = [owner.start, owner.end];
  const facts = [...timeFacts(span), ["Size", thousands(owner.size)], ["Serves", ...listed(members, requestLink)]];
  const lane = model.withRole("batch").find((candidate) => candidate.owner.includes(owner.row));
  return { title: batchName(owner), span, facts, address: `batch=${owner.row}`, bright: units.highlighter(members, [owner]), lane };
}

function spanSubject(span) {
  const edges = span.join(":");
  const facts = [...timeFacts(span), ["View", link(`#mark=${edges}`, "zoom to it")]];
  return { title: `Measured: ${duration(span[1] - span[0])}`, span, facts, address: `mark=${edges}` };
}

// A bar of a request, a batch or the critical path stands for the whole of it.
function subjectOf(timeline, event) {
  const { lane, bar } = event;
  if (lane.role === "request") return requestSubject(timeline, timeline.units.requests.get(lane.request[bar]));
  if (lane.role === "batch") return batchSubject(timeline, timeline.units.owners.get(lane.owner[bar]));
  return lane.role === "path" ? pathSubject(timeline) : eventSubject(timeline, event);
}
