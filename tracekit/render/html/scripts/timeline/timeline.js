// Puts the timeline together.

const MOST_ARROWS = 40;

class Timeline {
  constructor(section, data) {
    const [axis, canvas] = section.querySelectorAll("canvas");
    Object.assign(this, { section, data, axis, canvas, subject: null, pointer: null, pointed: null });
    this.panel = section.querySelector(".panel");
    this.model = new Model(data);
    this.units = new Units(this.model, data);
    this.ranges = new Ranges(this.model, data);
    this.layout = new Layout(this.model, data);
    this.view = new View(data.extent, () => this.changed());
    this.painter = new Painter(canvas, this.view, this.model.looks);
    this.search = new Search(this);
    this.resize();
    new ResizeObserver(() => this.draw()).observe(canvas);
    addControls(this);
    addGestures(this, canvas);
    addGestures(this, axis);
    addLinks(this);
    drawNowAndOnThemeChange(() => this.draw());
  }

  resize() {
    this.canvas.style.height = `${this.layout.height + 2}px`;
  }

  changed() {
    this.redraw();
    this.onChange?.();
  }

  // Shows a subject in the panel and marks its time, without moving the view.
  pin(subject) {
    this.subject = subject;
    this.view.mark = subject?.span ?? null;
    showPanel(this.panel, subject);
    this.changed();
  }

  // Pins a subject, and zooms and scrolls to it.
  open(subject) {
    this.pin(subject);
    this.view.showPlace(...(subject.reach ?? subject.span));
    this.view.mark = subject.span;
    for (const { lane } of subject.trail ?? []) if (lane) this.layout.unfold(lane);
    if (subject.lane) this.scrollTo(subject.lane);
  }

  scrollTo(lane) {
    this.layout.unfold(lane);
    this.resize();
    const toolbar = this.section.querySelector(".pinned");
    const top = toolbar.offsetHeight;
    const bottom = innerHeight - this.panel.parentElement.offsetHeight - HEIGHTS.lane;
    const y = this.canvas.getBoundingClientRect().top + lane.top;
    if (y < top || y > bottom) scrollBy(0, y - (top + bottom) / 2);
  }

  // What is at a place in the window.
  at({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const x = clientX - left;
    const y = clientY - top;
    const row = this.layout.rowAt(y);
    return { x, y, row, event: eventAt(this.view, row, x) };
  }

  click(pointer) {
    const { row, event } = this.at(pointer);
    if (row?.toggles === undefined) return this.pin(event && subjectOf(this, event));
    this.layout.toggle(row.toggles);
    this.resize();
  }

  hover(pointer) {
    const before = this.pointed;
    this.pointer = pointer;
    this.updateTip();
    if (before?.lane !== this.pointed?.lane || before?.bar !== this.pointed?.bar) this.redraw();
  }

  // Each drawing calls this too, since a pan or a zoom brings something else under a still pointer.
  updateTip() {
    const point = this.pointer ? this.at(this.pointer) : {};
    this.pointed = point.event;
    this.canvas.style.cursor = point.event || point.row?.toggles !== undefined ? "pointer" : "";
    showTip(this.section.querySelector(".tip"), describePoint(this, point), point);
  }

  colourByClass(byClass) {
    this.painter.choosePaints(byClass);
    this.section.querySelector("[data-action=classes]").ariaPressed = byClass;
    this.section.classList.toggle("by-class", byClass);
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const { view, painter, canvas, search, subject } = this;
    const height = canvas.clientHeight;
    Object.assign(view, { width: canvas.clientWidth, left: Math.round(Math.min(130, canvas.clientWidth * 0.24)) });
    if (!view.width) return;
    const scale = ticksOf(view);
    const gaps = this.gapsInDetail();
    this.updateTip();
    drawAxis(this.axis, view, scale);
    painter.begin(search.bright ?? subject?.bright, Boolean(search.bright));
    for (const [from, to] of gaps) painter.fill(painter.theme.panel, from, to, 0, height);
    for (const { time } of scale.ticks) painter.fill(painter.theme.rule, time, time, 0, height, 0.6);
    for (const row of this.layout.rows) painter.row(row);
    for (const edge of view.mark ?? []) painter.fill(painter.theme.ink, edge, edge, 0, height, 0.7);
    if (subject?.event) painter.outline(subject.event);
    if (subject?.trail) painter.trail(subject.trail);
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
    const from = Math.floor(Math.max(this.view.from, 0) / 1e3);
    const to = Math.ceil(this.view.to / 1e3);
    notice.hidden = !gaps.length;
    notice.querySelector("span").textContent = `--window ${from}us:${to}us`;
  }

  // Few enough launches all get a faint arrow. The pinned one and the one under the pointer always get theirs.
  drawArrows() {
    const { view, painter, model } = this;
    const inSight = [];
    for (const operation of eventsBetween(model.withRole("operation"), view.from, view.to)) {
      if (inSight.push(operation) > MOST_ARROWS) break;
    }
    for (const operation of inSight.length > MOST_ARROWS ? [] : inSight) {
      const launch = model.launchOf(operation);
      if (launch) painter.arrow(launch.call, operation, 0.18);
    }
    for (const event of [this.pointed, this.subject?.event]) {
      const launch = event && model.launchOf(event);
      if (!launch) continue;
      const operations = event.lane.role === "call" ? launch.operations.slice(0, MOST_ARROWS) : [event];
      for (const operation of operations) painter.arrow(launch.call, operation, 1);
    }
  }
}

const TIMELINE = new Timeline(document.getElementById("timeline"), DATA.timeline);
