"""Builds self-contained HTML pages from the templates, scripts and styles beside this file."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from tracekit.core import units
from tracekit.core.version import VERSION
from tracekit.render.document import LEADING_ADVICE, Cell, Document, Section
from tracekit.render.html.colours import is_hatched
from tracekit.schema.vocabulary import word

_HERE = Path(__file__).parent


class PageSection(NamedTuple):
    """A section, and the template that adds to it what a document cannot describe."""

    section: Section
    template: str | None = None
    needs_scripts: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.template or self.section.has_text or self.section.bars or self.section.charts)

    @property
    def is_scripted(self) -> bool:
        """Whether nothing of it can be seen with scripts off."""
        return self.needs_scripts or not (self.template or self.section.has_text or self.section.bars)


def _asset(name: str) -> Markup:
    return Markup((_HERE / name).read_text(encoding="utf-8"))


def _plotly() -> Markup:
    # Only the bundle is needed, and importing the package would take longer than a small report does.
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Markup((Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "duration": units.duration,
        "percent": units.percent,
        "word": word,
    }
    environment.tests |= {"hatched": is_hatched, "cell": lambda text: isinstance(text, Cell)}
    environment.globals |= {"asset": _asset, "version": VERSION, "plotly": _plotly, "leading": LEADING_ADVICE}
    return environment


def page_html(template: str, document: Document, sections: Sequence[PageSection], **values: Any) -> str:
    """Lays out a document with these sections.

    `links` may lead from names in its tables to places in the page, and `words` may rename the parts of its bars.
    """
    values = {"links": {}, "words": {}, "heavy": False} | values
    shown = [entry for entry in sections if not entry.is_empty]
    absent = [entry.section for entry in sections if entry.is_empty and entry.section.absent]
    return _environment().get_template(template).render(document=document, sections=shown, absent=absent, **values)


def document_html(document: Document) -> str:
    return page_html("document.html", document, [PageSection(section) for section in document.sections])
