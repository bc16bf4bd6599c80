// Draws the timeline's rows on a canvas.

function inkOn(background) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(background.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? "#14171b" : "#ffffff";
}

function prepare(canvas) {
  // Browsers refuse a canvas beyond about this many pixels in height.
  const ratio = Math.min(devicePixelRatio, 16000 / Math.max(canvas.clientHeight, 1));
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, canvas.clientHeight * ratio];
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

class Painter {
  constructor(canvas, view, looks) {
    Object.assign(this, { canvas, view, looks, matches: null });
    const keys = new Map();
    this.paintOf = looks.map(([, name, hatched]) => {
      const key = `${name} ${hatched}`;
      if (!keys.has(key)) keys.set(key, { name, hatched, number: keys.size });
      return keys.get(key).number;
    });
    this.paints = [...keys.values()];
  }

  begin() {
    this.context = prepare(this.canvas);
    this.theme = Object.fromEntries(["ink", "muted", "rule", "page", "panel", "queue"].map((name) => [name, colour(name)]));
    for (const paint of this.paints) {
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

  row(row) {
    const title = row.kind === "power" ? `${row.title} (max ${Math.round(row.peak)} W)` : row.title;
    if (title) this.text(title, 8, (row.top + row.bottom) / 2, this.view.left - 12, this.theme.muted);
    this[row.kind](row);
  }

  heading({ group, top, bottom }) {
    this.context.fillStyle = this.theme.rule;
    this.context.fillRect(0, top + 3, this.view.width, 1);
    this.text(group, 0, bottom - 8, this.view.width, this.theme.ink);
  }

  // Bars under a pixel wide share their pixel's column, each colour as high as its share of the time.
  lane(lane) {
    const { context, view, paints, paintOf, matches } = this;
    const [top, height] = [lane.top + 1, lane.bottom - lane.top - (lane.bottom - lane.top > 10 ? 2 : 1)];
    const columns = new Map();
    for (let bar = firstFrom(lane.end, view.from); bar < lane.start.length && lane.start[bar] <= view.to; bar++) {
      const left = Math.max(view.x(lane.start[bar]), view.left);
      const right = Math.min(view.x(lane.end[bar]), view.width);
      const [paint, faded] = [paintOf[lane.look[bar]], matches !== null && !matches(lane, bar)];
      if (right - left < 1.5) {
        const key = 2 * paint + faded;
        if (!columns.has(key)) columns.set(key, new Float32Array(view.width + 3));
        for (let x = Math.floor(left); x <= right; x++) columns.get(key)[x] += Math.max(Math.min(right, x + 1) - Math.max(left, x), 1e-6);
        continue;
      }
      Object.assign(context, { fillStyle: paints[paint].fill, globalAlpha: faded ? 0.15 : 1 });
      context.fillRect(left, top, right - left - (right - left > 5 && height > 10 ? 1 : 0), height);
      if (right - left > 36 && height > 10) {
        this.text(this.looks[lane.look[bar]][0], left + 4, top + height / 2 + 1, right - left - 8, paints[paint].ink);
      }
    }
    this.stack(columns, top, height, 0.25);
  }

  // With `least`, even a column that is nearly empty is tall enough to see.
  stack(columns, top, height, least = 0) {
    const { context, view } = this;
    const [total, used] = [new Float32Array(view.width + 3), new Float32Array(view.width + 3)];
    for (const shares of columns.values()) shares.forEach((share, x) => (total[x] += share));
    for (const [key, shares] of [...columns].sort((one, other) => one[0] - other[0])) {
      const paint = this.paints[key >> 1];
      Object.assign(context, { fillStyle: paint.solid, globalAlpha: key % 2 ? 0.15 : paint.hatched ? 0.4 : 1 });
      shares.forEach((share, x) => {
        if (!share) return;
        const part = ((share * height) / total[x]) * Math.min(Math.max(total[x], least), 1);
        context.fillRect(x, top + height - (used[x] += part), 1, part);
      });
    }
    context.globalAlpha = 1;
  }

  strip({ shares, top, bottom }) {
    const columns = new Map();
    for (const [look, bins] of shares) {
      const key = 2 * this.paintOf[look];
      if (!columns.has(key)) columns.set(key, new Float32Array(this.view.width + 3));
      for (let x = Math.ceil(this.view.left); x < this.view.width; x++) columns.get(key)[x] += binShare(this.view, bins, x);
    }
    this.stack(columns, top + 1, bottom - top - 2);
  }

  power({ time, watts, peak, top, bottom }) {
    const { context, view } = this;
    context.save();
    context.beginPath();
    context.rect(view.left, top, view.width, bottom - top);
    context.clip();
    context.beginPath();
    // Far outside the view, coordinates would grow too large to draw.
    const edges = [Math.max(view.from, time[0]), Math.min(view.to, time.at(-1))];
    const moments = edges[0] < edges[1] ? [edges[0], ...time.filter((one) => one > edges[0] && one < edges[1]), edges[1]] : [];
    context.moveTo(view.x(edges[0]), bottom);
    for (const moment of moments) context.lineTo(view.x(moment), bottom - (wattsAt({ time, watts }, moment) / peak) * (bottom - top - 2));
    context.lineTo(view.x(edges[1]), bottom);
    Object.assign(context, { fillStyle: this.theme.queue, globalAlpha: 0.4 });
    context.fill();
    context.restore();
  }

  arrow(from, to, alpha) {
    const { context, view } = this;
    const [[x0, y0], [x1, y1]] = [from, to].map(({ row, bar }) => [view.x(row.start[bar]), (row.top + row.bottom) / 2]);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.save();
    context.beginPath();
    context.rect(view.left, 0, view.width, this.canvas.clientHeight);
    context.clip();
    Object.assign(context, { strokeStyle: this.theme.ink, globalAlpha: alpha });
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    for (const turn of [-0.4, 0.4]) {
      context.moveTo(x1, y1);
      context.lineTo(x1 - 7 * Math.cos(angle + turn), y1 - 7 * Math.sin(angle + turn));
    }
    context.stroke();
    context.restore();
  }
}
