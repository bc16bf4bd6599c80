// Mouse and fingers. A click pins, and a mouse's drag measures.
// One finger, the middle button, Shift or a drag on the axis pans, and two fingers pinch.

// A press that moves no more pixels than this is a click.
const CLICK_SLACK = 4;

function addGestures(timeline, surface) {
  const { view, canvas } = timeline;
  // For each pointer that is down: where it is, and the time at which it took hold.
  const grips = new Map();
  let gesture = null;
  const xOf = (event) => event.clientX - canvas.getBoundingClientRect().left;

  surface.addEventListener("pointerdown", (event) => {
    if (event.button === 2) return;
    surface.setPointerCapture(event.pointerId);
    grips.set(event.pointerId, { x: xOf(event), time: view.time(xOf(event)) });
    const measures = surface === canvas && event.pointerType !== "touch" && event.button === 0 && !event.shiftKey;
    gesture = { measures, firstX: xOf(event), moved: grips.size > 1 };
  });

  surface.addEventListener("pointermove", (event) => {
    const grip = grips.get(event.pointerId);
    if (surface === canvas && event.pointerType !== "touch") timeline.hover(grip ? null : event);
    if (!grip) return;
    grip.x = xOf(event);
    gesture.moved ||= Math.abs(grip.x - gesture.firstX) > CLICK_SLACK;
    if (!gesture.moved) return;
    if (!gesture.measures) return view.hold(...grips.values());
    const edges = [grip.time, view.time(grip.x)].map(Math.round);
    timeline.pin(spanSubject([Math.min(...edges), Math.max(...edges)]));
  });

  surface.addEventListener("pointerup", (event) => {
    if (grips.delete(event.pointerId) && !gesture.moved && surface === canvas) timeline.click(event);
  });
  surface.addEventListener("pointercancel", (event) => grips.delete(event.pointerId));
  surface.addEventListener("pointerleave", () => timeline.hover(null));
}
