// Draws the lanes around one request on a canvas. Times are nanoseconds from the request's start.
const LANE_HEIGHT = 22;
const AXIS_HEIGHT = 22;

function inkOn(background) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(background.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#14171b" : "#ffffff";
}

class Timeline {
  constructor(holder, view) {
    Object.assign(this, { view, canvas: holder.querySelector("canvas"), tip: holder.querySelector(".tip") });
    this.context = this.canvas.getContext("2d");
    [this.from, this.to] = view.window;
    this.canvas.style.height = `${AXIS_HEIGHT + (view.lanes.length + (view.power ? 2 : 0)) * LANE_HEIGHT}px`;
    this.canvas.addEventListener("pointerdown", (event) => (this.dragFrom = event.offsetX));
    this.canvas.addEventListener("pointermove", (event) => this.point(event));
    this.canvas.addEventListener("pointerup", (event) => this.release(event));
    this.canvas.addEventListener("pointerleave", () => this.leave());
    this.canvas.addEventListener("dblclick", () => this.show(...view.window));
    new ResizeObserver(() => this.draw()).observe(holder);
    drawNowAndOnThemeChange(() => this.draw());
  }

  x(time) {
    return this.gutter + ((time - this.from) / (this.to - this.from)) * (this.width - this.gutter);
  }

  time(x) {
    return this.from + ((Math.max(x, this.gutter) - this.gutter) / (this.width - this.gutter)) * (this.to - this.from);
  }

  show(from, to) {
    Object.assign(this, { from, to: Math.max(to, from + 10) });
    this.draw();
  }

  draw() {
    const { canvas, context, view } = this;
    this.width = canvas.clientWidth;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    context.textBaseline = "middle";
    const widest = Math.max(...view.lanes.map((lane) => context.measureText(lane.title).width));
    this.gutter = Math.min(widest + 12, this.width * 0.35);
    this.drawAxis();
    view.lanes.forEach((lane, row) => this.drawLane(lane, AXIS_HEIGHT + row * LANE_HEIGHT));
    if (view.power) this.drawPower(view.power, AXIS_HEIGHT + view.lanes.length * LANE_HEIGHT);
    context.fillStyle = colour("ink");
    for (const edge of [0, view.latency].map((time) => this.x(time)).filter((x) => x >= this.gutter)) {
      context.fillRect(edge - 0.5, AXIS_HEIGHT - 4, 1, canvas.clientHeight);
    }
  }

  drawAxis() {
    const { context } = this;
    const rough = ((this.to - this.from) * 110) / (this.width - this.gutter);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => power * factor >= rough));
    const [scale, unit] = timeUnit(Math.max(Math.abs(this.from), Math.abs(this.to)));
    const digits = Math.max(0, -Math.floor(Math.log10(step / scale)));
    for (let tick = Math.ceil(this.from / step) * step; tick <= this.to; tick += step) {
      const label = `${(tick / scale + 0).toFixed(digits)} ${unit}`;
      context.fillStyle = colour("rule");
      context.fillRect(this.x(tick), AXIS_HEIGHT - 6, 1, this.canvas.clientHeight);
      context.fillStyle = colour("muted");
      if (this.x(tick) + context.measureText(label).width < this.width) context.fillText(label, this.x(tick), 8);
    }
  }

  drawLane(lane, top) {
    const { context } = this;
    const fills = lane.looks.map((look) => colour(look.style));
    const ink = colour("ink");
    context.fillStyle = colour("muted");
    context.fillText(lane.title, 0, top + LANE_HEIGHT / 2, this.gutter - 8);
    lane.start.forEach((start, bar) => {
      const left = Math.max(this.x(start), this.gutter);
      const width = Math.min(this.x(start + lane.length[bar]), this.width) - left;
      if (width < 0) return;
      const { label, faint } = lane.looks[lane.look[bar]];
      // A sliver is drawn paler, so that many short bars do not look like solid work.
      context.globalAlpha = (faint ? 0.3 : 1) * Math.min(1, 0.25 + width);
      context.fillStyle = fills[lane.look[bar]];
      context.fillRect(left, top + 2, width > 4 ? width - 1 : Math.max(width, 1), LANE_HEIGHT - 4);
      context.globalAlpha = 1;
      if (width < 36) return;
      context.fillStyle = faint ? ink : inkOn(fills[lane.look[bar]]);
      context.fillText(this.fitted(label, width - 8), left + 4, top + LANE_HEIGHT / 2);
    });
  }

  drawPower({ time, watts, peak }, top) {
    const { context } = this;
    const bottom = top + 2 * LANE_HEIGHT - 2;
    const mean = watts.reduce((sum, value) => sum + value) / watts.length;
    context.fillStyle = colour("muted");
    context.fillText(`Power, about ${mean.toPrecision(3)} W`, 0, top + LANE_HEIGHT, this.gutter - 8);
    const x = (moment) => Math.max(this.x(moment), this.gutter);
    context.beginPath();
    context.moveTo(x(time[0]), bottom);
    time.forEach((moment, point) => context.lineTo(x(moment), bottom - (watts[point] / peak) * (2 * LANE_HEIGHT - 6)));
    context.lineTo(x(time.at(-1)), bottom);
    context.globalAlpha = 0.35;
    context.fillStyle = colour("queue");
    context.fill();
    context.globalAlpha = 1;
  }

  fitted(label, room) {
    const width = this.context.measureText(label).width;
    return width <= room ? label : `${label.slice(0, Math.max(1, Math.floor((label.length * room) / width) - 2))}…`;
  }

  point({ offsetX, offsetY }) {
    if (this.dragFrom !== undefined) {
      this.draw();
      this.context.fillStyle = "rgba(128, 128, 128, 0.3)";
      this.context.fillRect(this.dragFrom, 0, offsetX - this.dragFrom, this.canvas.clientHeight);
    }
    const lane = this.view.lanes[Math.floor((offsetY - AXIS_HEIGHT) / LANE_HEIGHT)];
    const [early, late] = [this.time(offsetX - 1), this.time(offsetX + 1)];
    const bar = lane?.start.findLastIndex((start, row) => start <= late && start + lane.length[row] >= early) ?? -1;
    this.tip.hidden = bar < 0 || offsetX < this.gutter;
    if (this.tip.hidden) return;
    this.tip.textContent = `${lane.looks[lane.look[bar]].label}\n${duration(lane.length[bar])}, at ${duration(lane.start[bar])}`;
    this.tip.style.top = `${offsetY + 16}px`;
    this.tip.style.left = "0";
    this.tip.style.left = `${Math.max(0, Math.min(offsetX + 12, this.width - this.tip.offsetWidth - 1))}px`;
  }

  release({ offsetX }) {
    const from = this.dragFrom ?? offsetX;
    this.dragFrom = undefined;
    if (Math.abs(offsetX - from) > 4) this.show(this.time(Math.min(from, offsetX)), this.time(Math.max(from, offsetX)));
    else this.draw();
  }

  leave() {
    this.tip.hidden = true;
    this.dragFrom = undefined;
    this.draw();
  }
}

document.querySelectorAll(".lanes").forEach((holder, index) => new Timeline(holder, DATA.views[index]));
