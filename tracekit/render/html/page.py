"""Builds self-contained HTML pages from the templates, scripts and styles beside this file."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from tracekit.core import units
from tracekit.core.version import VERSION
from tracekit.render import glossary
from tracekit.render.report import explanations, tables, wording
from tracekit.trace.kernel_names import short_name

_HERE = Path(__file__).parent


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
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    formats = (
        units.duration,
        units.size,
        units.bandwidth,
        units.percent,
        units.plural,
        units.counted,
        units.significant,
    )
    environment.filters |= {function.__name__: function for function in formats}
    environment.filters |= {
        "short_name": short_name,
        "thousands": "{:,}".format,
        "exact_time": lambda nanoseconds: f"{nanoseconds / 1e9:.6f} s",
    }
    environment.globals |= {
        "asset": _asset,
        "version": VERSION,
        "plotly": _plotly,
        "explanations": explanations,
        "glossary": glossary,
        "wording": wording,
        "tables": tables,
    }
    return environment


def render_page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
