"""Every name that users' programs can rely on, as the lines of public_surface.txt."""

import inspect

import click
import msgspec

import tracekit
from scripts.generated import leaf_commands
from tracekit.compare.figures import FIGURES
from tracekit.options.options import OPTION_NAMES
from tracekit.read.config import CONFIG_KEYS
from tracekit.read.study import FILE_KEYS, OBJECTIVE_KEYS, RUN_KEYS, STUDY_KEYS
from tracekit.schema.check import Check
from tracekit.schema.energy import PowerSummary
from tracekit.schema.findings import RULES
from tracekit.schema.fleet import FleetSummary
from tracekit.schema.inspection import Inspection
from tracekit.schema.notices import WARNING_CODES
from tracekit.schema.paper import PipelineModel, RooflineModel, TokenModel
from tracekit.schema.roofline import RooflineSummary
from tracekit.schema.study import Study
from tracekit.schema.trend import Trend
from tracekit.schema.vocabulary import CopyCause, IdleCause, Kind, Term, Truncation
from tracekit.trace.schemas import SCHEMAS

JSON_OUTPUTS = [
    tracekit.Summary,
    tracekit.WhatIf,
    PowerSummary,
    FleetSummary,
    Inspection,
    Check,
    RooflineSummary,
    Study,
    Trend,
    PipelineModel,
    RooflineModel,
    TokenModel,
]
VOCABULARY = {"term": Term, "kind": Kind, "idle_cause": IdleCause, "copy_cause": CopyCause, "truncation": Truncation}


def python_names(result):
    for name in tracekit.__all__:
        member = getattr(tracekit, name)
        yield f"python {name}"
        if inspect.isfunction(member):
            yield from (f"python {name}({parameter})" for parameter in inspect.signature(member).parameters)
        elif inspect.isclass(member) and not issubclass(member, msgspec.Struct | Exception):
            yield from (f"python {name}.{attribute}" for attribute in dir(member) if not attribute.startswith("_"))
    yield from (f"python Result.whatif({parameter})" for parameter in inspect.signature(result.whatif).parameters)
    yield from (f"keyword {name}" for name in OPTION_NAMES)


def flags():
    for name, command in leaf_commands().items():
        for parameter in command.params:
            yield from (f"flag {name} {flag}" for flag in parameter.opts)
            if isinstance(parameter.type, click.Choice):
                yield from (f"choice {parameter.opts[0]} {choice}" for choice in parameter.type.choices)


def file_keys():
    yield from (f"config {name}" for name in CONFIG_KEYS)
    yield from (f"budget {name}" for name in FIGURES)
    for table, keys in {"": STUDY_KEYS, "objective.": OBJECTIVE_KEYS, "run.": [*RUN_KEYS, *FILE_KEYS]}.items():
        yield from (f"study {table}{key}" for key in keys)


def columns(result):
    yield from (f"column export.{name}.{column}" for name, frame in result.tables.items() for column in frame.columns)
    yield from (f"column {name}.{column}" for name, schema in SCHEMAS.items() for column in schema.names)
    for frame in ("requests", "segments", "kernels", "copies", "calls", "power"):
        yield from (f"column Result.{frame}.{column}" for column in getattr(result, frame).columns)


def json_names():
    for name, record in msgspec.json.schema_components(JSON_OUTPUTS)[1].items():
        yield from (f"json {name}.{key}" for key in record["properties"])
    yield from (f"rule {rule}" for rule in RULES)
    yield from (f"warning {code}" for code in WARNING_CODES)
    for what, names in VOCABULARY.items():
        yield from (f"{what} {label}" for label in names.labels())


def current_surface(result):
    """`result` must have both logs, so that its frames have every column."""
    return {*python_names(result), *flags(), *file_keys(), *columns(result), *json_names()}
