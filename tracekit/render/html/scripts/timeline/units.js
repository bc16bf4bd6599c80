// Requests and their owners. An owner holds operations: it is a batch, or else the request itself.

class Units {
  constructor(model, data) {
    const byRow = (columns) => new Map(records(columns).map((record) => [record.row, record]));
    this.model = model;
    this.requests = byRow(data.requests);
    this.owners = byRow(data.owners);
    this.batched = "link" in data.owners;
  }

  // Under continuous batching a request lists its first and last batch, and has the rest as a run of links.
  serves(owner, request) {
    return request.owners.includes(owner.row) || (owner.link >= request.first_link && owner.link < request.stop_link);
  }

  ownersOf(request) {
    return [...this.owners.values()].filter((owner) => this.serves(owner, request));
  }

  requestsOf(owner) {
    return [...this.requests.values()].filter((request) => this.serves(owner, request));
  }

  barsOf(request) {
    const near = eventsBetween(this.model.withRole("request"), request.start, request.end);
    return [...near].filter(({ lane, bar }) => lane.request[bar] === request.row);
  }

  // The other batches of its process that ran between a request's arrival and its own first batch.
  batchesAhead(request, first) {
    const overlap = (owner) => Math.min(owner.end, first.start) - Math.max(owner.start, request.start);
    const others = [...this.owners.values()].filter((owner) => owner.pid === first.pid && owner !== first);
    return others.map((owner) => [owner, overlap(owner)]).filter(([, time]) => time > 0);
  }

  // Whose operations held its GPU while a request's own were submitted and not running. Unowned work is `undefined`.
  workAhead(request) {
    const bars = this.barsOf(request);
    const term = (event) => this.model.lookOf(event).key;
    if (!bars.some((event) => term(event) === "queue")) return [];
    const own = new Set(this.ownersOf(request));
    const lanes = this.lanesOfItsGpus(request, own);
    const ahead = new Map();
    // Within one wait, queue is drawn before launch whatever their true order, so both are searched.
    for (const [from, to] of bars.filter((event) => ["queue", "launch"].includes(term(event))).map(spanOf)) {
      for (const { lane, bar } of eventsBetween(lanes, from, to)) {
        const owner = this.owners.get(lane.owner[bar]);
        if (own.has(owner)) continue;
        if (!ahead.has(owner)) ahead.set(owner, []);
        ahead.get(owner).push([Math.max(lane.start[bar], from), Math.min(lane.end[bar], to)]);
      }
    }
    return [...ahead].map(([owner, spans]) => [owner, coveredTime(spans)]).filter(([, time]) => time > 0);
  }

  lanesOfItsGpus(request, own) {
    const streams = this.model.withRole("operation");
    const gpus = new Set();
    for (const { lane, bar } of eventsBetween(streams, request.start, request.end)) {
      const owner = this.owners.get(lane.owner[bar]);
      if (own.has(owner) && owner.pid === this.model.shapes[lane.shape[bar]].pid) gpus.add(lane.group);
    }
    return streams.filter(({ group }) => gpus.has(group));
  }

  // A test for the bars to keep bright: those of these requests and owners, and any that belong to nobody by nature.
  highlighter(requests, owners) {
    const [requestRows, ownerRows] = [requests, owners].map((list) => new Set(list.map(({ row }) => row)));
    return (lane, bar) => {
      if (lane.request) return requestRows.has(lane.request[bar]);
      return !lane.owner || ownerRows.has(lane.owner[bar]);
    };
  }
}

// The time inside any of the spans, which may overlap.
function coveredTime(spans) {
  let covered = 0;
  let reached = -Infinity;
  for (const [start, end] of spans.sort((first, second) => first[0] - second[0])) {
    covered += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return covered;
}
