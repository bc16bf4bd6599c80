"""Text that is derived from the code. A test fails when the committed copy is out of date."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import pyarrow as pa

import tracekit
from tracekit.cli.main import main
from tracekit.compare.check import Check
from tracekit.compare.figures import FIGURES
from tracekit.compare.fleet import FleetSummary
from tracekit.compare.study.model import Study
from tracekit.core.schemas import POWER, SCHEMAS
from tracekit.read.config import CONFIG_KEYS
from tracekit.read.study import FILE_KEYS, OBJECTIVE_KEYS, RUN_KEYS, STUDY_KEYS
from tracekit.simulate.orchid import COUNTS, DEADLINE, PEAK_COMPUTE
from tracekit.summary.energy_model import PowerSummary
from tracekit.summary.inspection import Inspection
from tracekit.summary.kernel_model import RooflineSummary
from tracekit.summary.paper import PipelineModel, RooflineModel, TokenModel

_NOTE = "<!-- Written by `make samples`. -->"


def _commands() -> dict[str, click.Command]:
    return {
        f"{name} {inner}".strip(): leaf
        for name, command in main.commands.items()
        for inner, leaf in getattr(command, "commands", {"": command}).items()
    }


def commands_page() -> str:
    parts = [_NOTE, "# Commands", "[Usage](usage.md) explains the outputs, config files and exit statuses."]
    for name, command in _commands().items():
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


def summary_schema() -> str:
    return json.dumps(msgspec.json.schema(tracekit.Summary), indent=1) + "\n"


def _surface(result: tracekit.Result) -> Iterator[str]:
    for name in tracekit.__all__:
        member = getattr(tracekit, name)
        yield f"python {name}"
        if inspect.isfunction(member):
            yield from (f"python {name}({parameter})" for parameter in inspect.signature(member).parameters)
        elif inspect.isclass(member) and not issubclass(member, msgspec.Struct | Exception):
            yield from (f"python {name}.{attribute}" for attribute in dir(member) if not attribute.startswith("_"))
    yield from (f"python Result.whatif({parameter})" for parameter in inspect.signature(result.whatif).parameters)
    for name, command in _commands().items():
        yield from (f"flag {name} {flag}" for parameter in command.params for flag in parameter.opts)
    yield from (f"config {name}" for name in CONFIG_KEYS)
    for table, keys in {"": STUDY_KEYS, "objective.": OBJECTIVE_KEYS, "run.": [*RUN_KEYS, *FILE_KEYS]}.items():
        yield from (f"study {table}{key}" for key in keys)
    yield from (f"budget {name}" for name in FIGURES)
    yield from (f"column export.{name}.{column}" for name, frame in result.tables.items() for column in frame.columns)
    yield from (f"column {name}.{column}" for name, schema in SCHEMAS.items() for column in schema.names)
    for frame in ("requests", "segments", "kernels", "copies", "calls", "power"):
        yield from (f"column Result.{frame}.{column}" for column in getattr(result, frame).columns)
    for name, record in msgspec.json.schema_components(
        [
            tracekit.Summary,
            tracekit.WhatIf,
            PowerSummary,
            FleetSummary,
            Inspection,
            Check,
            RooflineSummary,
            Study,
            PipelineModel,
            RooflineModel,
            TokenModel,
        ]
    )[1].items():
        yield from (f"json {name}.{key}" for key in record["properties"])


def generated_files(samples: Path) -> dict[str, str]:
    """Content by path, given the folder of sample traces."""
    logs = {"power": samples / "orchid.power.csv", "request_log": samples / "orchid.requests.csv"}
    result = tracekit.analyze(
        samples / "orchid.sqlite", deadline=DEADLINE, counts=COUNTS, peak_compute=PEAK_COMPUTE, **logs
    )
    return {
        "docs/commands.md": commands_page(),
        "docs/tables.md": tables_page(),
        "docs/summary.schema.json": summary_schema(),
        "tests/public_surface.txt": "\n".join(sorted(_surface(result))) + "\n",
        "reports/orchid.md": result.to_markdown(),
    }
