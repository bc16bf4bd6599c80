// Keeps the timeline's place in the URL's fragment: `mark=START:END` is what is marked, and `view=` what is shown.

function placeIn(fragment, key) {
  const edges = new URLSearchParams(fragment.replace("#", "")).get(key)?.split(":").map(Number);
  return edges?.length === 2 && edges.every(Number.isFinite) && edges[0] <= edges[1] ? edges : null;
}

function setFragment(fragment, method) {
  // A notebook's sandbox has no address to change.
  if (location.protocol !== "about:") history[method](null, "", fragment);
}

function addLinks(timeline) {
  const { view } = timeline;
  const follow = (fragment) => {
    const [mark, shown] = ["mark", "view"].map((key) => placeIn(fragment, key));
    if (!mark && !shown) return false;
    if (mark) view.showPlace(...mark);
    if (shown) view.show(...shown);
    view.mark = mark;
    timeline.section.scrollIntoView();
    timeline.canvas.focus({ preventScroll: true });
    return true;
  };
  const open = (fragment) => {
    setFragment(fragment, "pushState");
    if (!follow(fragment)) document.getElementById(fragment.slice(1))?.scrollIntoView();
  };
  document.addEventListener("open-place", ({ detail }) => open(`#mark=${detail.join(":")}`));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    open(link.getAttribute("href"));
  });
  addEventListener("hashchange", () => follow(location.hash));
  if (!follow(location.hash) && timeline.data.first) view.showPlace(...timeline.data.first);

  let pending;
  timeline.onMove = () => {
    clearTimeout(pending);
    const parts = Object.entries({ mark: view.mark, view: [view.from, view.to] }).filter(([, edges]) => edges);
    const fragment = () => `#${parts.map(([key, edges]) => `${key}=${edges.map(Math.round).join(":")}`).join("&")}`;
    // Browsers limit how often a page may change its address.
    pending = setTimeout(() => setFragment(fragment(), "replaceState"), 150);
  };
}
