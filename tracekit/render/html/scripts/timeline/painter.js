// Draws the timeline's rows on a canvas.

const FADED = 0.15;
// Widths in pixels: a narrower bar shares its column with its neighbours, and a wider one has room for its name.
const NARROW_BAR = 1.5;
const LABELLED_BAR = 36;

function prepare(canvas) {
  // Browsers refuse a canvas beyond about this many pixels in height.
  const ratio = Math.min(devicePixelRatio, 16000 / Math.max(canvas.clientHeight, 1));
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

// For each paint, bright or faded: its share of the time under each pixel.
class Columns {
  constructor(width) {
    this.width = width + 2;
    this.layers = new Map();
  }

  sharesOf(paint, faded) {
    const key = 2 * paint.number + faded;
    if (!this.layers.has(key)) this.layers.set(key, { key, paint, faded, shares: new Float32Array(this.width) });
    return this.layers.get(key).shares;
  }

  inOrder() {
    return [...this.layers.values()].sort((first, second) => first.key - second.key);
  }
}

class Painter {
  constructor(canvas, view, looks) {
    Object.assign(this, { canvas, view, looks });
    this.choosePaints(false);
  }

  choosePaints(byClass) {
    this.byClass = byClass;
    this.paints = new Map();
    this.paintOf = this.looks.map(({ key, hatched, kernel_class }) => {
      const name = byClass && kernel_class ? kernel_class : key;
      if (!this.paints.has(name)) this.paints.set(name, { name, hatched, number: this.paints.size });
      return this.paints.get(name);
    });
  }

  // `bright` tests a lane and a bar, and the rest fade. With `spotlight`, even the thinnest bright bar is full height.
  begin(bright, spotlight) {
    Object.assign(this, { bright, spotlight, context: prepare(this.canvas) });
    this.theme = Object.fromEntries(["ink", "muted", "rule", "page", "panel", "queue"].map((name) => [name, colour(name)]));
    for (const paint of this.paints.values()) {
      paint.solid = colour(paint.name);
      paint.fill = paint.hatched ? this.hatching(paint.solid) : paint.solid;
      paint.ink = paint.hatched ? this.theme.ink : inkOn(paint.solid);
    }
  }

  hatching(solid) {
    const tile = element("canvas", { width: 6, height: 6 });
    const context = Object.assign(tile.getContext("2d"), { fillStyle: solid, globalAlpha: 0.25 });
    context.fillRect(0, 0, 6, 6);
    context.globalAlpha = 0.8;
    for (let step = 0; step < 6; step++) context.fillRect(step, 5 - step, 1, 1);
    return this.context.createPattern(tile, "repeat");
  }

  fill(style, from, to, top, height, alpha = 1) {
    const left = Math.max(this.view.x(from), this.view.left);
    const width = Math.min(this.view.x(to), this.view.width) - left;
    Object.assign(this.context, { fillStyle: style, globalAlpha: alpha });
    if (width >= 0) this.context.fillRect(left, top, Math.max(width, 1), height);
    this.context.globalAlpha = 1;
  }

  text(label, left, middle, room, style) {
    const width = this.context.measureText(label).width;
    const fitted = width <= room ? label : `${label.slice(0, Math.max(1, Math.floor((label.length * room) / width) - 2))}…`;
    this.context.fillStyle = style;
    this.context.fillText(fitted, left, middle, room);
  }

  // Runs `draw` with everything left of the time axis masked.
  withinAxis(draw) {
    const { context, view } = this;
    context.save();
    context.beginPath();
    context.rect(view.left, 0, view.width, this.canvas.clientHeight);
    context.clip();
    context.beginPath();
    draw(context);
    context.restore();
  }

  row(row) {
    const title = row.kind === "power" ? `${row.title} (max ${Math.round(row.peak)} W)` : row.title;
    if (title && !row.depth) this.text(title, 10, (row.top + row.bottom) / 2, this.view.left - 14, this.theme.muted);
    this[row.kind](row);
  }

  heading({ text, top, bottom }) {
    this.context.fillStyle = this.theme.rule;
    this.context.fillRect(0, top + 3, this.view.width, 1);
    this.text(text, 0, bottom - 8, this.view.width, this.theme.ink);
  }

  fold({ text, top, bottom }) {
    this.text(text, 10, (top + bottom) / 2, this.view.width, this.theme.muted);
  }

  lane(lane) {
    const { context, view, bright } = this;
    const tall = lane.bottom - lane.top === HEIGHTS.lane;
    const top = lane.top + 1;
    const height = lane.bottom - top - (tall ? 1 : 0);
    const columns = new Columns(view.width);
    for (let bar = firstFrom(lane.end, view.from); bar < lane.start.length && lane.start[bar] <= view.to; bar++) {
      const left = Math.max(view.x(lane.start[bar]), view.left);
      const right = Math.min(view.x(lane.end[bar]), view.width);
      const paint = this.paintOf[lane.look[bar]];
      const faded = Boolean(bright) && !bright(lane, bar);
      const width = right - left;
      if (width < NARROW_BAR) {
        const shares = columns.sharesOf(paint, faded);
        for (let x = Math.floor(left); x <= right; x++) shares[x] += Math.max(Math.min(right, x + 1) - Math.max(left, x), 1e-6);
        continue;
      }
      Object.assign(context, { fillStyle: paint.fill, globalAlpha: faded ? FADED : 1 });
      context.fillRect(left, top, tall && width > 5 ? width - 1 : width, height);
      if (tall && width > LABELLED_BAR) {
        context.globalAlpha = 1;
        this.text(this.looks[lane.look[bar]].label, left + 4, top + height / 2 + 1, width - 8, faded ? this.theme.muted : paint.ink);
      }
    }
    this.stack(columns, top, height, this.spotlight);
  }

  // Each colour is as high as its share of the time, and a column with anything in it is at least one pixel high.
  stack(columns, top, height, spotlight) {
    const { context } = this;
    const total = new Float32Array(columns.width);
    const used = new Float32Array(columns.width);
    for (const { shares } of columns.inOrder()) shares.forEach((share, x) => (total[x] += share));
    for (const { paint, faded, shares } of columns.inOrder()) {
      Object.assign(context, { fillStyle: paint.solid, globalAlpha: faded ? FADED : paint.hatched ? 0.4 : 1 });
      shares.forEach((share, x) => {
        if (!share) return;
        if (spotlight && !faded) return context.fillRect(x, top, 1, height);
        const part = (share / total[x]) * Math.min(Math.max(total[x] * height, 1), height);
        used[x] += part;
        context.fillRect(x, top + height - used[x], 1, part);
      });
    }
    context.globalAlpha = 1;
  }

  strip({ shares, top, bottom }) {
    const { view } = this;
    const columns = new Columns(view.width);
    for (const [look, bins] of shares) {
      const own = columns.sharesOf(this.paintOf[look], false);
      for (let x = Math.ceil(view.left); x < view.width; x++) own[x] += binShare(view, bins, x);
    }
    this.stack(columns, top + 1, bottom - top - 2, false);
  }

  power(sensor) {
    const { view } = this;
    const { time, peak, top, bottom } = sensor;
    // Far outside the view, coordinates would grow too large to draw.
    const from = Math.max(view.from, time[0]);
    const to = Math.min(view.to, time.at(-1));
    if (from >= to) return;
    this.withinAxis((context) => {
      context.moveTo(view.x(from), bottom);
      for (const moment of [from, ...time.filter((sample) => sample > from && sample < to), to]) {
        context.lineTo(view.x(moment), bottom - (wattsAt(sensor, moment) / peak) * (bottom - top - 2));
      }
      context.lineTo(view.x(to), bottom);
      Object.assign(context, { fillStyle: this.theme.queue, globalAlpha: 0.4 }).fill();
    });
  }

  outline({ lane, bar }) {
    const { view } = this;
    const left = Math.max(view.x(lane.start[bar]), -2);
    const right = Math.min(view.x(lane.end[bar]), view.width + 2);
    if (!lane.shown || right < left) return;
    this.withinAxis((context) => {
      Object.assign(context, { strokeStyle: this.theme.ink, lineWidth: 2 });
      context.strokeRect(left, lane.top + 1, Math.max(right - left, 1), lane.bottom - lane.top - 2);
    });
  }

  // A line along the foot of each stretch's lane, which steps from lane to lane.
  trail(stretches) {
    const x = (time) => Math.min(Math.max(this.view.x(time), -2), this.view.width + 2);
    this.withinAxis((context) => {
      for (const { lane, from, to } of stretches.filter((stretch) => stretch.lane?.shown)) {
        context.lineTo(x(from), lane.bottom - 1);
        context.lineTo(x(to), lane.bottom - 1);
      }
      Object.assign(context, { strokeStyle: this.theme.ink, lineWidth: 2 }).stroke();
    });
  }

  arrow(from, to, alpha) {
    if (!from.lane.shown || !to.lane.shown) return;
    const [[x0, y0], [x1, y1]] = [from, to].map(({ lane, bar }) => [this.view.x(lane.start[bar]), (lane.top + lane.bottom) / 2]);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    this.withinAxis((context) => {
      context.moveTo(x0, y0);
      context.lineTo(x1, y1);
      for (const turn of [-0.4, 0.4]) {
        context.moveTo(x1, y1);
        context.lineTo(x1 - 7 * Math.cos(angle + turn), y1 - 7 * Math.sin(angle + turn));
      }
      Object.assign(context, { strokeStyle: this.theme.ink, globalAlpha: alpha }).stroke();
    });
  }
}
