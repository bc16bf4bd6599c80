"""The report's page: its document, with the parts that only a page can have."""

import msgspec
import polars as pl
from jinja2.utils import htmlsafe_json_dumps

from tracekit.analysis.energy.account import Account
from tracekit.analysis.timeline.timeline import Timeline
from tracekit.render import glossary
from tracekit.render.document import Document, Section
from tracekit.render.html import totals
from tracekit.render.html.looks import Looks, class_legend, legend
from tracekit.render.html.page import PageSection, page_html
from tracekit.render.html.timeline import omissions, timeline_data
from tracekit.render.html.tree import TreeView
from tracekit.render.html.units import UnitViews
from tracekit.render.report import wording
from tracekit.schema.summary import Summary

# A page with more bars than this starts plotly only when a chart comes into sight.
_LIGHT_BARS = 120_000
# A point in a chart costs about as much as this many bars.
_BARS_A_POINT = 30


def report_page(
    document: Document,
    summary: Summary,
    requests: pl.DataFrame,
    timeline: Timeline,
    account: Account | None,
    window_command: str,
) -> str:
    """`requests` is the request table. `window_command` makes the same report, once a `--window` is added."""
    words = glossary.term_words(has_gpu_work=bool(summary.devices))
    looks = Looks(timeline.listed, words)
    drawing = timeline_data(timeline, looks, requests, account)
    tree = TreeView(summary, timeline)
    has_points = len(timeline.points.rows) > 1 and not timeline.points.parts.is_empty()
    units = UnitViews(summary, timeline.points, requests) if has_points else None

    # The document's first section says where the time goes, and the page's own sections dig into that.
    own = []
    if summary.headline and not timeline.points.are_steps:
        own.append(PageSection(totals.term_details(summary)))
    if tree.has_ranges:
        own.append(PageSection(Section("Ranges"), "report/tree.html"))
    if drawing["lanes"]:
        own.append(PageSection(Section("Timeline"), "report/timeline.html", needs_scripts=True))
    if units:
        own.append(PageSection(units.section(), "report/units.html", needs_scripts=True))
    replaced = {entry.section.title for entry in own} | totals.REPLACED
    plain = [PageSection(section) for section in document.sections if section.title not in replaced]

    bars = sum(len(lane.spans) for lane in timeline.lanes) + _BARS_A_POINT * len(timeline.points.shown)
    data = {
        "unit": wording.unit_noun(summary),
        "steps": timeline.points.are_steps,
        "words": words | (units.words if units else {}),
        "points": units.data if units else None,
        "tree": tree.data if tree.has_ranges else None,
        "timeline": drawing,
    }
    return page_html(
        "report.html",
        document,
        [*plain[:1], *own, *plain[1:], *map(PageSection, totals.sections(summary, timeline.kernel_names))],
        links=tree.links() | looks.links(),
        heavy=bars > _LIGHT_BARS,
        data=data,
        # Several times as fast as the `tojson` filter, on megabytes of numbers.
        data_json=htmlsafe_json_dumps(data, dumps=lambda value: msgspec.json.encode(value).decode()),
        tree=tree,
        units=units,
        places=timeline.places,
        words=words,
        legend=legend(timeline, words),
        class_legend=class_legend(timeline),
        omissions=omissions(timeline),
        window_command=window_command,
    )
