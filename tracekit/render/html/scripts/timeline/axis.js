// The timeline's ticks. Deep in a zoom they count from an offset, so that their labels stay short.

function ticksOf(view) {
  const rough = ((view.to - view.from) * 110) / (view.width - view.left);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => power * factor >= rough));
  const coarse = 10 ** Math.ceil(Math.log10(view.to - view.from));
  const offset = view.from > 10 * coarse ? Math.floor(view.from / coarse) * coarse : 0;
  const exact = (time, grain, largest) => {
    const [scale, unit] = timeUnit(largest);
    return `${(time / scale + 0).toFixed(Math.max(0, -Math.floor(Math.log10(grain / scale) + 1e-9)))} ${unit}`;
  };
  const ticks = [];
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    ticks.push({ time, label: (offset ? "+" : "") + exact(time - offset, step, view.to - offset) });
  }
  return { ticks, offset: offset ? exact(offset, coarse, offset) : "" };
}

function drawAxis(canvas, view, { ticks, offset }) {
  const context = prepare(canvas);
  context.fillStyle = colour("ink");
  context.fillText(offset, 0, 10, view.left - 6);
  context.fillStyle = colour("muted");
  for (const { time, label } of ticks) {
    context.fillRect(view.x(time), 4, 1, 16);
    if (view.x(time) + 4 + context.measureText(label).width < view.width) context.fillText(label, view.x(time) + 4, 10);
  }
}
