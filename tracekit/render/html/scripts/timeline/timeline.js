// Puts the timeline together.

const MOST_ARROWS = 40;

class Timeline {
  constructor(section, data) {
    const [axis, canvas] = section.querySelectorAll("canvas");
    Object.assign(this, { section, data, axis, canvas, rows: layOutRows(data), pointed: null });
    this.launches = findLaunches(this.rows);
    this.view = new View(data.extent, () => {
      this.redraw();
      this.onMove?.();
    });
    this.painter = new Painter(canvas, this.view, data.looks);
    canvas.style.height = `${this.rows.at(-1).bottom + 2}px`;
    new ResizeObserver(() => this.draw()).observe(canvas);
    for (const add of [addControls, addSearch, addLinks]) add(this);
    drawNowAndOnThemeChange(() => this.draw());
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const { view, painter, canvas } = this;
    const height = canvas.clientHeight;
    Object.assign(view, { width: canvas.clientWidth, left: Math.round(Math.min(130, canvas.clientWidth * 0.24)) });
    if (!view.width) return;
    const scale = ticksOf(view);
    drawAxis(this.axis, view, scale);
    painter.begin();
    const gaps = this.gapsInDetail();
    for (const [from, to] of gaps) painter.fill(painter.theme.panel, from, to, 0, height);
    for (const { time } of scale.ticks) painter.fill(painter.theme.rule, time, time, 0, height, 0.6);
    this.rows.forEach((row) => painter.row(row));
    for (const edge of view.mark ?? []) painter.fill(painter.theme.ink, edge, edge, 0, height, 0.7);
    this.drawArrows();
    this.explainGaps(gaps);
  }

  gapsInDetail() {
    const edges = [this.data.extent[0], ...this.data.regions.flat(), this.data.extent[1]];
    const gaps = edges.flatMap((edge, place) => (place % 2 ? [] : [[edge, edges[place + 1]]]));
    return gaps.filter(([from, to]) => to > from && to > this.view.from && from < this.view.to);
  }

  explainGaps(gaps) {
    const notice = this.section.querySelector(".no-detail");
    const [from, to] = [Math.max(this.view.from, 0), this.view.to];
    notice.hidden = !gaps.length;
    notice.querySelector("span").textContent = `--window ${Math.floor(from / 1e3)}us:${Math.ceil(to / 1e3)}us`;
  }

  // Few enough launches all get an arrow. Otherwise only the one under the pointer does.
  drawArrows() {
    const { view, painter, pointed } = this;
    const inSight = [];
    for (const row of this.rows.filter(({ role }) => role === "operation")) {
      for (const bar of barsBetween(row, view.from, view.to)) {
        if (inSight.push({ row, bar }) > MOST_ARROWS) break;
      }
    }
    for (const operation of inSight.length > MOST_ARROWS ? [] : inSight) {
      const launch = this.launches.get(operation.row.tie[operation.bar]);
      if (launch) painter.arrow(launch.call, operation, 0.18);
    }
    const launch = ["call", "operation"].includes(pointed?.row.role) && this.launches.get(pointed.row.tie[pointed.bar]);
    if (!launch) return;
    for (const operation of pointed.row.role === "call" ? launch.operations.slice(0, MOST_ARROWS) : [pointed]) {
      painter.arrow(launch.call, operation, 1);
    }
  }

  point(x, y) {
    const found = x === null ? null : barAt(this, x, y);
    showTip(this.section.querySelector(".tip"), found ? describe(found, this, x) : "", x, y);
    if (found?.row !== this.pointed?.row || found?.bar !== this.pointed?.bar) this.redraw();
    this.pointed = found;
  }
}

const TIMELINE = new Timeline(document.getElementById("timeline"), DATA.timeline);
