// The range tree as a flame graph, outermost ranges on top. A click zooms to a range and offers its events.

// A frame with less of the width than this is left out until a zoom makes room for it.
const THINNEST_FRAME = 0.002;
// A frame of fewer pixels has no room for its name.
const LABELLED_FRAME = 30;

// Turns nodes in depth-first order into one root with children.
function nest(nodes) {
  const ancestors = [{ label: "all", children: [] }];
  for (const node of nodes) {
    const parent = ancestors[node.depth];
    ancestors[node.depth + 1] = { ...node, parent, children: [] };
    parent.children.push(ancestors[node.depth + 1]);
  }
  return ancestors[0];
}

class FlameGraph {
  constructor(holder, nodes) {
    this.holder = holder;
    this.root = nest(nodes);
    this.buttons = [...holder.querySelectorAll("[data-figure]")];
    for (const button of this.buttons) button.addEventListener("click", () => this.show(button.dataset.figure, this.root));
    const mostlyIdle = sumOf(this.root.children, "idle_ns") > sumOf(this.root.children, "kernel_ns");
    this.figure = mostlyIdle ? "idle_ns" : this.buttons[0]?.dataset.figure;
    this.focus = this.root;
    if (this.figure) drawNowAndOnThemeChange(() => this.show(this.figure, this.focus));
  }

  show(figure, focus) {
    Object.assign(this, { figure, focus, classes: new Set() });
    this.root[figure] = sumOf(this.root.children, figure);
    for (const button of this.buttons) button.ariaPressed = button.dataset.figure === figure;
    const above = [];
    for (let node = focus.parent; node; node = node.parent) above.unshift(this.frame(node));
    this.holder.querySelector(".frames").replaceChildren(...above, this.branch(focus, 1));
    const events = focus.link ? [" · ", link(focus.link, "show on the timeline")] : [];
    const caption = focus.parent ? [this.describe(focus), ...events] : ["Click a range to zoom to it."];
    this.holder.querySelector("figcaption").replaceChildren(...caption);
    const entries = [...this.classes].map((name) => element("li", {}, swatch(name), `mostly ${name}`));
    this.holder.querySelector(".legend").replaceChildren(...entries);
  }

  describe(node) {
    const share = (100 * node[this.figure]) / this.root[this.figure];
    return `${node.label}: ${duration(node[this.figure])}, ${share.toFixed(1)}%`;
  }

  frame(node, width = 1) {
    const kernelClass = this.figure === "kernel_ns" && node.kernel_class;
    if (kernelClass) this.classes.add(kernelClass);
    const background = colour(kernelClass || (this.figure === "idle_ns" ? "idle" : "range"));
    const style = `background: ${background}; color: ${inkOn(background)}`;
    const title = this.describe(node);
    const text = width * this.holder.clientWidth < LABELLED_FRAME ? "" : `${node.label} · ${duration(node[this.figure])}`;
    const frame = element("button", { type: "button", title, ariaLabel: title, style }, text);
    frame.addEventListener("click", () => this.show(this.figure, node));
    return frame;
  }

  // A node's frame above those of its children. `width` is its share of the whole graph.
  branch(node, width) {
    // Helper threads run beside their range, so children's host times can add up to more than their parent's.
    const whole = Math.max(node[this.figure], sumOf(node.children, this.figure));
    const shares = node.children.map((child) => [child, child[this.figure] / whole]).sort((first, second) => second[1] - first[1]);
    const branches = shares.filter(([, share]) => share * width >= THINNEST_FRAME).map(([child, share]) => {
      const branch = this.branch(child, share * width);
      branch.style.width = `${100 * share}%`;
      return branch;
    });
    return element("div", {}, this.frame(node, width), element("div", { className: "children" }, ...branches));
  }
}

function sumOf(nodes, figure) {
  return nodes.reduce((sum, node) => sum + node[figure], 0);
}

new FlameGraph(document.getElementById("flame"), records(DATA.tree));
