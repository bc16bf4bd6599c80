"""Sums on paper, from figures that a user gives. The records are the JSON of `tracekit model`."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from tracekit.analysis.formulas import model_cycle, roof_of
from tracekit.core import units
from tracekit.core.errors import UsageError
from tracekit.core.ratios import per_second
from tracekit.options.fields import flag_of, parse_fields
from tracekit.schema.paper import PipelineModel, Point, RooflineModel, TokenModel
from tracekit.schema.records import SCHEMA
from tracekit.schema.vocabulary import Term


def _time(value: object) -> int:
    nanoseconds = units.parse_duration(str(value))
    if nanoseconds < 0:
        raise UsageError(f"{value!r} is negative.")
    return nanoseconds


_COUNT, _SIZE, _OPERATIONS = map(units.positive, (units.parse_count, units.parse_size, units.parse_operations))
_PEAKS = {
    "peak_compute": units.positive(units.parse_compute_rate),
    "peak_bandwidth": units.positive(units.parse_bandwidth),
}


def _parse(
    name: str, given: Mapping[str, object], parsers: Mapping[str, Callable[[object], Any]], *needed: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values, and the fields that every model has."""
    values = parse_fields(given, parsers)
    if lacking := [flag_of(key) for key in needed if key not in values]:
        raise UsageError(f"model {name} needs {' and '.join(lacking)}.")
    flags = shlex.join(word for key in parsers if key in values for word in (flag_of(key), str(given[key])))
    return values, {"schema": SCHEMA, "basis": "modelled", "command": f"tracekit model {name} {flags}"}


def model_pipeline(given: Mapping[str, object]) -> PipelineModel:
    parsers = {**dict.fromkeys(Term.labels(), _time), "batch_size": _COUNT, "copy_engines": _COUNT}
    values, common = _parse("pipeline", given, parsers, "kernel")
    terms = {term: values[term] for term in Term.labels() if values.get(term)}
    copy_in, kernel, copy_out, launch = (
        terms.get(term, 0) for term in ("transfer_in", "kernel", "transfer_out", "launch")
    )
    cycle, size = (
        model_cycle(copy_in, kernel, copy_out, launch, values.get("copy_engines")),
        values.get("batch_size", 1),
    )
    if not cycle:
        raise UsageError("every stage takes no time. Give --kernel a duration such as 10.8ms.")
    bound = "kernel" if cycle == kernel + launch else "transfer_in" if copy_in >= copy_out else "transfer_out"
    return PipelineModel(
        **common,
        terms_ns=terms,
        batch_size=size,
        latency_ns=sum(terms.values()),
        cycle_ns=cycle,
        ceiling_per_s=per_second(size, cycle),
        bound_by=bound,
    )


def model_roofline(given: Mapping[str, object]) -> RooflineModel:
    work = {"operations": _OPERATIONS, "bytes": _SIZE, "observed": units.positive(units.parse_duration)}
    parsers = {**work, **_PEAKS, **{f"fused_{key}": parse for key, parse in work.items()}}
    values, common = _parse("roofline", given, parsers, "operations", "bytes", *_PEAKS)
    peaks, points = (values["peak_compute"], values["peak_bandwidth"]), []
    for name, prefix in (("kernel", ""), ("fused", "fused_")):
        if any(prefix + key in values for key in work):
            operations, moved = (values.get(prefix + key, values[key]) for key in ("operations", "bytes"))
            roof, time = roof_of(operations, moved, *peaks), values.get(f"{prefix}observed")
            bound = roof.bound_at(time) if time else roof.side
            observed = (per_second(operations, time), roof.least_ns / time) if time else (None, None)
            points.append(
                Point(name, operations, moved, roof.intensity, bound, roof.operations_per_s, roof.least_ns, *observed)
            )
    return RooflineModel(
        **common, peak_operations_per_s=peaks[0], peak_bytes_per_s=peaks[1], ridge=roof.ridge, points=points
    )


def model_tokens(given: Mapping[str, object]) -> TokenModel:
    """A step multiplies and adds once for each parameter and sequence. It reads the weights once, and each cache."""
    parsers = {
        "parameters": _COUNT,
        "bytes_per_parameter": units.positive(units.parse_number),
        **_PEAKS,
        "batch_size": _COUNT,
        "cache": _SIZE,
    }
    values, common = _parse("tokens", given, parsers, "parameters", "peak_compute")
    size, cache, bandwidth = values.get("batch_size", 1), values.get("cache", 0), values.get("peak_bandwidth")
    weights, each = values["parameters"] * values.get("bytes_per_parameter", 2), 2 * values["parameters"]
    moved, computing = weights + size * cache, 1e9 * size * each / values["peak_compute"]
    found = TokenModel(
        **common,
        batch_size=size,
        compute_floor_ns=computing,
        compute_bound_above_bytes_per_s=per_second(moved, computing),
        memory_floor_ns=None,
        bound=None,
        crossover_batch_size=None,
        ceiling_tokens_per_s=per_second(size, computing),
    )
    if bandwidth:
        roof = roof_of(size * each, moved, values["peak_compute"], bandwidth)
        spare = each / roof.ridge - cache
        found.memory_floor_ns, found.bound = 1e9 * moved / bandwidth, roof.side
        found.crossover_batch_size = weights / spare if spare > 0 else None
        found.ceiling_tokens_per_s = per_second(size, roof.least_ns)
    return found
