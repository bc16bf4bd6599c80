// Stacks headings, lanes and strips into rows. A group folds under its heading, and a deep track folds below its first lanes.

const HEIGHTS = { heading: 22, lane: 18, thin: 7, strip: 36, power: 36, fold: 16 };
const OPEN_DEPTH = 5;
const OPEN_REQUESTS = 24;
// More requests at once than this are drawn as thin lanes.
const MOST_TALL_REQUESTS = 8;

class Layout {
  constructor(model, { strips, power }) {
    const isThread = ({ group }) => group.kind === "thread";
    const groups = model.groups.map((group, number) => ({ group, parts: model.lanes.filter((lane) => lane.group === number) }));
    const overview = strips.map((strip) => ({ ...strip, kind: "strip" }));
    const sensors = power.map((sensor) => ({ ...sensor, kind: "power", peak: Math.max(1, ...sensor.watts) }));
    this.groups = [
      { group: { title: "Overview" }, parts: overview },
      ...groups.filter((entry) => !isThread(entry)),
      { group: { title: "Power" }, parts: sensors },
      ...groups.filter(isThread),
    ].filter(({ parts }) => parts.length);
    this.crowded = model.withRole("request").length > MOST_TALL_REQUESTS;
    // Holds groups, and the numbers of tracks.
    this.open = new Set(this.groups.map(({ group }) => group).filter(({ folded }) => !folded));
    this.arrange();
  }

  arrange() {
    this.rows = [];
    this.height = 0;
    for (const { group, parts } of this.groups) {
      const open = this.open.has(group);
      this.place({ kind: "heading", text: `${open ? "▾" : "▸"} ${group.title}`, toggles: group });
      for (const part of parts) {
        part.shown = open && !this.isFolded(part);
        if (part.shown) this.place(part);
        if (open && part.deepest && isDeep(part)) this.placeFold(part);
      }
    }
  }

  place(row) {
    const thin = this.crowded && row.role === "request";
    row.top = this.height;
    row.bottom = this.height += HEIGHTS[thin ? "thin" : row.kind];
    this.rows.push(row);
  }

  placeFold(deepest) {
    const text = this.open.has(deepest.track) ? "▴ fewer" : `▸ ${deepest.depth + 1 - openDepth(deepest)} more`;
    this.place({ kind: "fold", text, toggles: deepest.track });
  }

  isFolded(part) {
    return isDeep(part) && !this.open.has(part.track);
  }

  toggle(key) {
    if (!this.open.delete(key)) this.open.add(key);
    this.arrange();
  }

  unfold(lane) {
    if (lane.shown) return;
    this.open.add(this.groups.find(({ parts }) => parts.includes(lane)).group);
    if (isDeep(lane)) this.open.add(lane.track);
    this.arrange();
  }

  rowAt(y) {
    return this.rows.find(({ top, bottom }) => y >= top && y < bottom);
  }
}

function openDepth({ role }) {
  return role === "request" ? OPEN_REQUESTS : OPEN_DEPTH;
}

function isDeep(lane) {
  return lane.depth >= openDepth(lane);
}
