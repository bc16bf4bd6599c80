// Mouse, touch, keys and buttons for the timeline.

function addControls(timeline) {
  const { canvas, view, section } = timeline;
  const actions = {
    in: () => view.zoom(0.5),
    out: () => view.zoom(2),
    left: () => view.pan(-0.2),
    right: () => view.pan(0.2),
    all: () => view.show(...view.extent),
  };
  const keys = { "+": "in", "=": "in", w: "in", "-": "out", s: "out", ArrowLeft: "left", a: "left", ArrowRight: "right", d: "right", 0: "all" };
  for (const button of section.querySelectorAll("[data-action]")) button.addEventListener("click", actions[button.dataset.action]);
  canvas.addEventListener("keydown", (event) => {
    const action = event.key === "/" ? () => section.querySelector("input").focus() : actions[keys[event.key]];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  canvas.addEventListener("dblclick", (event) => view.zoom(event.shiftKey ? 4 : 0.25, view.time(event.offsetX)));
  canvas.addEventListener("wheel", (event) => turnWheel(event, view), { passive: false });
  addDragging(timeline);
}

// A plain turn is left to scroll the page.
function turnWheel(event, view) {
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
  if (event.ctrlKey || event.metaKey) view.zoom(Math.exp(Math.max(-1, Math.min(1, event.deltaY / 200))), view.time(event.offsetX));
  else if (sideways) view.pan(sideways / view.width);
  else return;
  event.preventDefault();
}

function addDragging(timeline) {
  const { canvas, view } = timeline;
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.offsetX, start: view.time(event.offsetX), selects: event.shiftKey };
    timeline.point(event.offsetX, event.offsetY);
  });
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    if (!drag) return timeline.point(offsetX, offsetY);
    drag.moved ||= Math.abs(offsetX - drag.x) > 3;
    if (!drag.moved) return;
    if (drag.selects) view.mark = [drag.start, view.time(offsetX)].sort((one, other) => one - other);
    else view.pan((drag.start - view.time(offsetX)) / (view.to - view.from));
    timeline.point(null);
    timeline.redraw();
  });
  canvas.addEventListener("pointerup", () => {
    if (drag?.selects && drag.moved) view.show(...view.mark);
    drag = null;
  });
  canvas.addEventListener("pointercancel", () => (drag = null));
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && timeline.point(null));
}
