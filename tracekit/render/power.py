"""The result of `tracekit power`, for the terminal, Markdown and HTML."""

from typing import TextIO

from tracekit.analysis.energy.account import Account
from tracekit.render import energy, markdown
from tracekit.render.console import explanation_block, open_console, print_blocks, statement_block, table, warning_block
from tracekit.render.html.page import render_page
from tracekit.summary.energy_model import PowerSummary


def print_power(summary: PowerSummary, stream: TextIO) -> None:
    parts = summary.energy, summary.outcomes
    blocks = [statement_block(energy.statements(*parts)), explanation_block(energy.explanations(*parts))]
    blocks += [table(*listing) for listing in energy.listings(*parts)]
    print_blocks(open_console(stream), [*blocks, warning_block(summary.warnings)])


def power_markdown(summary: PowerSummary) -> str:
    parts = summary.energy, summary.outcomes
    blocks = [
        "## Energy",
        *map(markdown.statement, energy.statements(*parts)),
        *map(markdown.explanation, energy.explanations(*parts)),
        *map(markdown.table, energy.listings(*parts)),
        markdown.warning_list(summary.warnings),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def power_html(summary: PowerSummary, account: Account) -> str:
    files = ", ".join(dict.fromkeys(sensor.file for sensor in summary.energy.sensors))
    return render_page(
        "power.html",
        summary=summary,
        files=files,
        data={"energy": energy.chart_data(account, summary.energy, summary.outcomes)},
    )
