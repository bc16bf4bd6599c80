// The panel that shows the pinned subject as text that can be selected and copied.

// A fact with more text than this takes a whole line.
const LONG_FACT = 28;

function factElement([label, ...content]) {
  const value = element("dd", {}, ...content);
  return element("div", { className: value.textContent.length > LONG_FACT ? "long" : "" }, element("dt", {}, label), value);
}

function showPanel(panel, subject) {
  panel.hidden = !subject;
  if (!subject) return;
  const { title, note, fullName, facts } = subject;
  const name = panel.querySelector("code");
  panel.querySelector("h3").replaceChildren(title, " ", element("span", { className: "muted" }, note ?? ""));
  panel.querySelector("dl").replaceChildren(...facts.filter((fact) => fact.length > 1).map(factElement));
  Object.assign(name, { textContent: fullName ?? "", hidden: !fullName || fullName === title });
}
