// Buttons, keys and the wheel.

const KEYS = {
  "+": "in", "=": "in", w: "in", "-": "out", s: "out", 0: "all",
  ArrowLeft: "left", a: "left", ArrowRight: "right", d: "right",
  f: "fit", n: "next", N: "previous", "/": "search", Escape: "close",
};

function addControls(timeline) {
  const { canvas, view, section, search } = timeline;
  const actions = {
    in: () => view.zoom(0.5),
    out: () => view.zoom(2),
    left: () => view.pan(-0.2),
    right: () => view.pan(0.2),
    all: () => view.show(...view.extent),
    fit: () => view.mark && view.showPlace(...view.mark),
    next: () => search.step(1),
    previous: () => search.step(-1),
    search: () => search.input.focus(),
    close: () => timeline.pin(null),
    classes: () => timeline.colourByClass(!timeline.painter.byClass),
  };
  for (const button of section.querySelectorAll("[data-action]")) button.addEventListener("click", actions[button.dataset.action]);
  canvas.addEventListener("keydown", (event) => {
    const action = actions[KEYS[event.key]];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  canvas.addEventListener("dblclick", (event) => view.zoom(event.shiftKey ? 4 : 0.25, view.time(event.offsetX)));
  canvas.addEventListener("wheel", (event) => turnWheel(event, view), { passive: false });
}

// A plain turn is left to scroll the page.
function turnWheel(event, view) {
  const { deltaX, deltaY } = event;
  if (event.ctrlKey || event.metaKey) view.zoom(Math.exp(Math.max(-1, Math.min(1, deltaY / 200))), view.time(event.offsetX));
  else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) view.pan((deltaX || deltaY) / view.width);
  else return;
  event.preventDefault();
}
