// Which stretch of time the timeline shows, and which it marks.

const LEAST_SPAN = 50;
// A place is shown with this share of its length on each side.
const SURROUNDINGS = 0.15;

class View {
  constructor(extent, onChange) {
    Object.assign(this, { extent, onChange, from: extent[0], to: extent[1], mark: null, left: 0, width: 1 });
  }

  x(time) {
    return this.left + ((time - this.from) / (this.to - this.from)) * (this.width - this.left);
  }

  time(x) {
    return this.from + ((x - this.left) / (this.width - this.left)) * (this.to - this.from);
  }

  show(from, to) {
    const margin = (this.extent[1] - this.extent[0]) * 0.02 + LEAST_SPAN;
    const [low, high] = [this.extent[0] - margin, this.extent[1] + margin];
    const span = Math.min(Math.max(to - from, LEAST_SPAN), high - low);
    this.from = Math.min(Math.max((from + to - span) / 2, low), high - span);
    this.to = this.from + span;
    this.onChange();
  }

  showPlace(start, end) {
    this.mark = [start, end];
    this.show(start - (end - start) * SURROUNDINGS, end + (end - start) * SURROUNDINGS);
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    const limited = Math.max(factor, LEAST_SPAN / (this.to - this.from));
    this.show(around - (around - this.from) * limited, around + (this.to - around) * limited);
  }

  pan(share) {
    const step = (this.to - this.from) * share;
    this.show(this.from + step, this.to + step);
  }

  // Keeps each grip's time under its x: one grip pans, and two zoom as well.
  hold(first, second) {
    const width = this.width - this.left;
    const pinched = second && (second.time - first.time) / (second.x - first.x);
    const perPixel = pinched > 0 && Number.isFinite(pinched) ? pinched : (this.to - this.from) / width;
    const from = first.time - (first.x - this.left) * perPixel;
    this.show(from, from + width * perPixel);
  }
}
