// Opens, closes and filters the rows of the range tree.

function makeTree(table) {
  const filter = table.closest(".spaced").querySelector("input");
  const ancestors = [];
  const nodes = [...table.tBodies[0].rows].map((row) => {
    const depth = Number(row.dataset.depth);
    ancestors[depth] = { row, parent: ancestors[depth - 1], twisty: row.querySelector(".twisty") };
    return ancestors[depth];
  });
  const isOpen = (node) => node.twisty.ariaExpanded === "true";
  const hideClosed = () => {
    for (const { row, parent } of nodes) row.hidden = Boolean(parent) && (parent.row.hidden || !isOpen(parent));
  };
  // A match is shown with the ranges around it.
  const showMatches = (matches) => {
    for (const { row } of nodes) row.hidden = !matches(row.cells[0].textContent);
    for (const { row, parent } of [...nodes].reverse()) {
      if (row.hidden || !parent) continue;
      parent.row.hidden = false;
      parent.twisty.ariaExpanded = true;
    }
  };
  for (const node of nodes.filter(({ twisty }) => twisty)) {
    node.twisty.addEventListener("click", () => {
      node.twisty.ariaExpanded = !isOpen(node);
      filter.value = "";
      hideClosed();
    });
  }
  filter.addEventListener("input", () => (filter.value.trim() ? showMatches(textMatcher(filter.value.trim())) : hideClosed()));
}

makeTree(document.getElementById("tree"));
