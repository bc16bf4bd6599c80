// Finds bars by name, and requests by id. Enter goes to the next match, and Shift+Enter to the one before.

function addSearch(timeline) {
  const [input, count] = ["input", "output"].map((tag) => timeline.section.querySelector(tag));
  let found = [];
  let current = -1;

  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    const named = timeline.data.looks.map(([label]) => label.toLowerCase().includes(wanted));
    const isRequest = (row, bar) => row.ids?.[row.tie[bar]].toLowerCase() === wanted;
    // A term's bar repeats the name of its kernel or range, which would be found twice.
    const isNamed = (row, bar) => named[row.look[bar]] && (!["request", "batch"].includes(row.role) || timeline.data.looks[row.look[bar]][1] === wanted);
    timeline.painter.matches = wanted ? (row, bar) => isNamed(row, bar) || isRequest(row, bar) : null;
    [found, current] = [[], -1];
    for (const row of timeline.rows.filter(({ kind }) => wanted && kind === "lane")) {
      row.start.forEach((start, bar) => {
        if (bar && isRequest(row, bar) && isRequest(row, bar - 1)) found.at(-1).end = row.end[bar];
        else if (timeline.painter.matches(row, bar)) found.push({ row, bar, start, end: row.end[bar] });
      });
    }
    found.sort((one, other) => one.start - other.start);
    count.textContent = wanted ? `${found.length.toLocaleString("en")} found` : "";
    timeline.redraw();
  });

  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !found.length) return;
    if (current < 0) current = Math.max(0, found.findIndex(({ start }) => start >= timeline.view.from));
    else current = (current + (event.shiftKey ? found.length - 1 : 1)) % found.length;
    const match = found[current];
    count.textContent = `${current + 1} of ${found.length.toLocaleString("en")}: ${describeBar(match, timeline).replaceAll("\n", ", ")}`;
    timeline.pointed = match;
    timeline.view.showPlace(match.start, match.end);
  });
}
