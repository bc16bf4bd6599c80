// Which stretch of time the timeline shows, and which it marks.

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
    const margin = (this.extent[1] - this.extent[0]) * 0.02 + 50;
    const [low, high] = [this.extent[0] - margin, this.extent[1] + margin];
    const span = Math.min(Math.max(to - from, 50), high - low);
    this.from = Math.min(Math.max((from + to - span) / 2, low), high - span);
    this.to = this.from + span;
    this.onChange();
  }

  showPlace(start, end) {
    this.mark = [start, end];
    this.show(start - (end - start) * 0.15, end + (end - start) * 0.15);
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    const limited = Math.max(factor, 50 / (this.to - this.from));
    this.show(around - (around - this.from) * limited, around + (this.to - around) * limited);
  }

  pan(share) {
    const step = (this.to - this.from) * share;
    this.show(this.from + step, this.to + step);
  }
}
