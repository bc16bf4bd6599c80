// Ties events to the range tree, in which a helper thread's work hangs under the ranges of the thread that it helps.

class Ranges {
  constructor(model, data) {
    this.model = model;
    this.nodes = new Map(records(data.nodes).map((node) => [node.row, node]));
  }

  nodeOf({ lane, bar }) {
    return this.nodes.get(lane.node?.[bar]);
  }

  // A node with its ancestors, outermost first.
  pathTo(node) {
    return node ? [...this.pathTo(this.nodes.get(node.parent)), node] : [];
  }

  lanesBeside(event, role) {
    const { groups } = this.model;
    return this.model.withRole(role).filter((lane) => groups[lane.group].pid === groups[event.lane.group].pid);
  }

  // For each node above an operation: the very range that was open at its launch, where the page has it.
  aroundOperation(operation, call) {
    const time = call && spanOf(call)[0];
    const open = call ? [...eventsBetween(this.lanesBeside(call, "range"), time, time)] : [];
    return this.pathTo(this.nodeOf(operation)).map((node) => {
      const instances = open.filter((range) => this.nodeOf(range) === node);
      return { label: node.label, range: instances.find(({ lane }) => lane.group === call.lane.group) ?? instances[0] };
    });
  }

  // The operations launched inside one range.
  launchedIn(range) {
    const node = this.nodeOf(range);
    const calls = [...eventsBetween(this.lanesBeside(range, "call"), ...spanOf(range))];
    const launched = calls.flatMap((call) => this.model.launchOf(call).operations);
    return launched.filter((operation) => this.pathTo(this.nodeOf(operation)).includes(node));
  }

  // Tests for the bars of a row of the page's tree: its own ranges, and everything that it holds.
  testsFor(position) {
    const { depth } = DATA.tree;
    const after = depth.findIndex((level, later) => later > position && level <= depth[position]);
    const listedAs = (lane, bar) => this.nodeOf({ lane, bar })?.listed;
    const holds = (lane, bar) => listedAs(lane, bar) >= position && (after < 0 || listedAs(lane, bar) < after);
    const isOwn = (lane, bar) => lane.role === "range" && listedAs(lane, bar) === position;
    const hasOwn = this.model.lanes.some((lane) => lane.node?.some((_, bar) => isOwn(lane, bar)));
    return { finds: hasOwn ? isOwn : holds, holds };
  }
}
