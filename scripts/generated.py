"""Text that is derived from the code. A test fails when the committed copy is out of date."""

import contextlib
import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import click
import msgspec
import pyarrow as pa
from click.testing import CliRunner

import tracekit
from tracekit.cli.main import main
from tracekit.simulate.orchid import COUNTS, DEADLINE, PEAK_COMPUTE
from tracekit.trace.schemas import POWER, SCHEMAS

_NOTE = "<!-- Written by `make samples`. -->"


def leaf_commands() -> dict[str, click.Command]:
    return {
        f"{name} {inner}".strip(): leaf
        for name, command in main.commands.items()
        for inner, leaf in getattr(command, "commands", {"": command}).items()
    }


def commands_page() -> str:
    parts = [_NOTE, "# Commands", "[Usage](usage.md) explains the outputs, config files and exit statuses."]
    for name, command in leaf_commands().items():
        context = click.Context(command, info_name=f"tracekit {name}", terminal_width=110, **main.context_settings)
        parts += [f"## {name}", f"```text\n{command.get_help(context)}\n```"]
    return "\n\n".join(parts) + "\n"


def tables_page() -> str:
    parts = [
        _NOTE,
        "# The tables of a trace",
        "`tracekit.load` returns a `Trace` with these pyarrow tables as attributes. Each is read when first used. "
        "Times are nanoseconds from the start of the capture, text is dictionary-encoded, and what the capture "
        "does not say is null. A table that was not recorded is empty.",
    ]
    for name, schema in (SCHEMAS | {"Result.power": POWER}).items():
        rows = [
            f"| `{field.name}` | {'text' if pa.types.is_dictionary(field.type) else field.type} "
            f"| {field.metadata[b'description'].decode()} |"
            for field in schema
        ]
        parts += [
            f"## {name}",
            schema.metadata[b"description"].decode(),
            "\n".join(["| column | type | meaning |", "|---|---|---|", *rows]),
        ]
    return "\n\n".join(parts) + "\n"


def tutorial_page(samples: Path) -> str:
    """The template, with each command followed by what it prints."""
    template = (Path(__file__).parent / "tutorial.md.in").read_text(encoding="utf-8")

    def with_output(command: re.Match[str]) -> str:
        printed = CliRunner().invoke(main, shlex.split(command[1]), catch_exceptions=False).stdout
        return f"{command[0]}\n{printed.rstrip()}"

    with tempfile.TemporaryDirectory() as folder:
        for name in ("before.sqlite", "after.sqlite"):
            shutil.copy(samples / name, folder)
        with contextlib.chdir(folder):
            return f"{_NOTE}\n\n" + re.sub(r"(?m)^\$ tracekit (.*)", with_output, template)


def summary_schema() -> str:
    return json.dumps(msgspec.json.schema(tracekit.Summary), indent=1) + "\n"


def generated_files(samples: Path) -> dict[str, str]:
    """Content by path, given the folder of sample traces."""
    logs = {"power": samples / "orchid.power.csv", "request_log": samples / "orchid.requests.csv"}
    result = tracekit.analyze(
        samples / "orchid.sqlite", deadline=DEADLINE, counts=COUNTS, peak_compute=PEAK_COMPUTE, **logs
    )
    return {
        "docs/commands.md": commands_page(),
        "docs/tutorial.md": tutorial_page(samples),
        "docs/tables.md": tables_page(),
        "docs/summary.schema.json": summary_schema(),
        "reports/orchid.md": result.to_markdown(),
    }
