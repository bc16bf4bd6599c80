// Keeps the timeline's state in the URL's fragment, and follows links to it. docs/report.md lists the keys.

function pairIn(text) {
  const pair = text?.split(":").map(Number);
  return pair?.length === 2 && pair.every(Number.isFinite) ? pair : null;
}

function spanIn(text) {
  const span = pairIn(text);
  return span && span[0] <= span[1] ? span : null;
}

function subjectIn(timeline, keys) {
  const { model, units } = timeline;
  const request = units.requests.get(parseInt(keys.get("request")));
  if (request) return requestSubject(timeline, request);
  const batch = units.batched && units.owners.get(parseInt(keys.get("batch")));
  if (batch) return batchSubject(timeline, batch);
  if (keys.has("path") && timeline.data.path.length) return pathSubject(timeline);
  const [number, bar] = pairIn(keys.get("event")) ?? [];
  const lane = model.lanes[number];
  return lane?.start[bar] === undefined ? null : subjectOf(timeline, { lane, bar });
}

// A set of events, as the name and the tests for a search.
function eventsIn({ model, ranges, search }, keys) {
  const text = keys.get("find");
  if (text) return [text, search.testFor(text)];
  const position = parseInt(keys.get("node"));
  if (DATA.tree?.label[position] !== undefined) {
    const { finds, holds } = ranges.testsFor(position);
    return [DATA.tree.label[position], finds, holds];
  }
  const look = model.looks[parseInt(keys.get("name"))];
  if (look) return [look.label, (lane, bar) => isEventNamed(model.looks[lane.look[bar]], look.name)];
  const kernelClass = keys.get("class");
  if (kernelClass) return [`class ${kernelClass}`, (lane, bar) => model.looks[lane.look[bar]].kernel_class === kernelClass];
  return null;
}

function isEventNamed(look, name) {
  return look.name === name && look.category !== "term";
}

// Returns whether the fragment is one of the timeline's.
function follow(timeline, fragment) {
  const keys = new URLSearchParams(fragment.replace("#", ""));
  const subject = subjectIn(timeline, keys);
  const events = eventsIn(timeline, keys);
  const mark = spanIn(keys.get("mark"));
  const shown = spanIn(keys.get("view"));
  if (!(subject || events || mark || shown)) return false;
  timeline.section.scrollIntoView();
  timeline.search.clear();
  timeline.pin(null);
  if (events) timeline.search.offer(...events);
  if (subject) timeline.open(subject);
  if (mark) timeline.view.showPlace(...mark);
  if (shown) timeline.view.show(...shown);
  timeline.canvas.focus({ preventScroll: true });
  return true;
}

function setFragment(fragment, method) {
  // A notebook's sandbox has no address to change.
  if (location.protocol !== "about:") history[method](null, "", fragment);
}

function fragmentOf({ view, subject }) {
  const edges = (span) => span.map(Math.round).join(":");
  const marked = subject?.address ?? (view.mark && `mark=${edges(view.mark)}`);
  return `#${marked ? `${marked}&` : ""}view=${edges([view.from, view.to])}`;
}

function addLinks(timeline) {
  let pending;
  const open = (fragment) => {
    clearTimeout(pending);
    setFragment(fragment, "pushState");
    if (!follow(timeline, fragment)) document.getElementById(fragment.slice(1))?.scrollIntoView();
  };
  document.addEventListener("open-fragment", ({ detail }) => open(detail));
  document.addEventListener("click", (event) => {
    const anchor = event.target.closest("a[href^='#']");
    if (!anchor || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    open(anchor.getAttribute("href"));
  });
  addEventListener("hashchange", () => follow(timeline, location.hash));
  if (!follow(timeline, location.hash) && timeline.data.first) timeline.view.showPlace(...timeline.data.first);

  timeline.onChange = () => {
    clearTimeout(pending);
    // Browsers limit how often a page may change its address.
    pending = setTimeout(() => setFragment(fragmentOf(timeline), "replaceState"), 150);
  };
}
