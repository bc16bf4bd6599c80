// Finds events by name and requests by id, dims the rest, and steps through what it found.

class Search {
  constructor(timeline) {
    this.timeline = timeline;
    this.input = timeline.section.querySelector("input[type=search]");
    this.count = timeline.section.querySelector("output");
    this.steppers = timeline.section.querySelectorAll(".stepper");
    this.scope = timeline.data.strips.length ? " in the detailed stretches" : "";
    this.input.addEventListener("input", () => this.find(this.testFor(this.input.value.trim())));
    this.input.addEventListener("keydown", (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1));
    this.find(null);
  }

  testFor(typed) {
    if (!typed) return null;
    const { model, units } = this.timeline;
    const wanted = typed.toLowerCase();
    const hasId = ({ id }) => [id, `${DATA.unit} ${id}`].some((text) => text.toLowerCase() === wanted);
    const rows = new Set([...units.requests.values()].filter(hasId).map(({ row }) => row));
    if (rows.size) return (lane, bar) => rows.has(lane.request?.[bar]);
    const matches = textMatcher(typed);
    // A term's bar repeats the name of its kernel or range, which would be found twice.
    const named = model.looks.map(({ category, key, label, name }) =>
      category === "term" ? [key, DATA.words[key].toLowerCase()].includes(wanted) : matches(label) || matches(name),
    );
    return (lane, bar) => named[lane.look[bar]];
  }

  // `test` and `bright` take a lane and a bar. With null, nothing is found and nothing is dimmed.
  find(test, bright = test) {
    this.bright = bright;
    this.current = -1;
    this.found = [];
    for (const lane of test ? this.timeline.model.lanes : []) {
      let request = null;
      lane.start.forEach((start, bar) => {
        // The bars of one request are one match.
        if (!test(lane, bar) || lane.request?.[bar] === request) return;
        request = lane.request?.[bar] ?? null;
        this.found.push({ lane, bar, start });
      });
    }
    this.found.sort((first, second) => first.start - second.start);
    this.count.textContent = test ? `${thousands(this.found.length)} found${this.scope}` : "";
    for (const button of this.steppers) button.hidden = this.found.length < 2;
    this.timeline.redraw();
  }

  // Shows what a link leads to, under a name of the link's choosing, in the typical unit of work if it occurs there.
  offer(name, test, bright) {
    const { view, data } = this.timeline;
    const typical = data.first ?? data.extent;
    this.input.value = name;
    this.find(test, bright);
    view.show(...typical);
    this.step(1);
    const { span, reach } = this.timeline.subject ?? {};
    if (span && !reach && span[0] >= typical[0] && span[1] <= typical[1]) view.show(...typical);
  }

  clear() {
    this.input.value = "";
    this.find(null);
  }

  // The first step goes to the first match from the left edge of the view on.
  step(by) {
    const { found, timeline } = this;
    if (!found.length) return;
    if (this.current >= 0) this.current = (this.current + by + found.length) % found.length;
    else this.current = Math.max(0, found.findIndex(({ start }) => start >= timeline.view.from));
    this.count.textContent = `${thousands(this.current + 1)} of ${thousands(found.length)}${this.scope}`;
    timeline.open(subjectOf(timeline, found[this.current]));
  }
}
