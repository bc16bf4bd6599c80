"""Drives a report's timeline in the browser."""

import re

_SPOT = """([name, time]) => {
  TIMELINE.draw();
  const row = TIMELINE.layout.rows.find(({ title, role }) => [title, role].includes(name));
  return { x: TIMELINE.view.x(time), y: row.top + 5 };
}"""


def without_charts(html):
    """The page less plotly, which takes the browser longer than all the rest."""
    return re.sub(r'(?s)<script id="plotly".*', "", html)


def shown(page):
    return page.evaluate("[TIMELINE.view.from, TIMELINE.view.to]")


def marked(page):
    return page.evaluate("TIMELINE.view.mark")


def lanes(page):
    return page.locator(".lanes canvas")


def spot(page, title, time):
    """Where a time lies in the first lane with a title or role."""
    return page.evaluate(_SPOT, [title, time])


def tip(page, title, time):
    lanes(page).hover(position=spot(page, title, time))
    return page.locator(".tip").inner_text()


def panel(page):
    """The pinned facts by label, with the `title` and the `full name`."""
    return page.evaluate(
        """() => {
          const text = (holder, tag) => holder.querySelector(tag).textContent.trim();
          const { panel } = TIMELINE;
          const facts = [...panel.querySelectorAll("dl div")].map((fact) => [text(fact, "dt"), text(fact, "dd")]);
          const names = { title: panel.querySelector("h3").firstChild.data, "full name": text(panel, "code") };
          return panel.hidden ? null : { ...Object.fromEntries(facts), ...names };
        }"""
    )


def search(page, text):
    box = page.get_by_label("Search the timeline")
    box.fill(text)
    return box


def found(page):
    return page.locator("#timeline output").inner_text()


def column(page, title, time):
    """The opacity of each pixel of a lane at one time, top down, from 0 to 255. A grid line would add to it."""
    place = spot(page, title, time)
    script = (
        "({x, y}) => [...TIMELINE.painter.context.getImageData(x, y - 4, 1, 16).data].filter((_, at) => at % 4 === 3)"
    )
    return page.evaluate(script, place)
