"""Sums on paper, from figures that a user gives. The records are the JSON of `tracekit model`."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from tracekit.analysis.formulas import Roof, model_cycle, roof_of
from tracekit.core import units
from tracekit.core.errors import UsageError
from tracekit.core.ratios import per_second, ratio
from tracekit.options.fields import flag_of, parse_fields
from tracekit.schema.paper import PipelineModel, Point, RooflineModel, TokenModel
from tracekit.schema.records import SCHEMA
from tracekit.schema.vocabulary import Term

# A multiplication and an addition.
_OPERATIONS_PER_PARAMETER = 2
# Weights are usually kept in 16 bits.
_USUAL_BYTES_PER_PARAMETER = 2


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
    cycle = model_cycle(copy_in, kernel, copy_out, launch, values.get("copy_engines"))
    size = values.get("batch_size", 1)
    if not cycle:
        raise UsageError("every stage takes no time. Give --kernel a duration such as 10.8ms.")
    longer_copy = "transfer_in" if copy_in >= copy_out else "transfer_out"
    return PipelineModel(
        **common,
        terms_ns=terms,
        batch_size=size,
        latency_ns=sum(terms.values()),
        cycle_ns=cycle,
        ceiling_per_s=per_second(size, cycle),
        bound_by="kernel" if cycle == kernel + launch else longer_copy,
    )


def model_roofline(given: Mapping[str, object]) -> RooflineModel:
    work = {"operations": _OPERATIONS, "bytes": _SIZE, "observed": units.positive(units.parse_duration)}
    parsers = {**work, **_PEAKS, **{f"fused_{key}": parse for key, parse in work.items()}}
    values, common = _parse("roofline", given, parsers, "operations", "bytes", *_PEAKS)
    peak_compute, peak_bandwidth = values["peak_compute"], values["peak_bandwidth"]
    points = []
    for name, prefix in (("kernel", ""), ("fused", "fused_")):
        if any(prefix + key in values for key in work):
            # A fused kernel keeps whichever amount is not given for it.
            operations, moved = (values.get(prefix + key, values[key]) for key in ("operations", "bytes"))
            roof = roof_of(operations, moved, peak_compute, peak_bandwidth)
            points.append(_point(name, operations, moved, roof, values.get(f"{prefix}observed")))
    return RooflineModel(
        **common, peak_operations_per_s=peak_compute, peak_bytes_per_s=peak_bandwidth, ridge=roof.ridge, points=points
    )


def _point(name: str, operations: int, moved_bytes: int, roof: Roof, observed_ns: int | None) -> Point:
    return Point(
        name=name,
        operations=operations,
        bytes=moved_bytes,
        intensity=roof.intensity,
        bound=roof.bound_at(observed_ns) if observed_ns else roof.side,
        roof_per_s=roof.operations_per_s,
        least_ns=roof.least_ns,
        operations_per_s=per_second(operations, observed_ns) if observed_ns else None,
        fraction_of_roof=ratio(roof.least_ns, observed_ns),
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
    size = values.get("batch_size", 1)
    cache_bytes = values.get("cache", 0)
    weight_bytes = values["parameters"] * values.get("bytes_per_parameter", _USUAL_BYTES_PER_PARAMETER)
    moved_bytes = weight_bytes + size * cache_bytes
    operations_per_token = _OPERATIONS_PER_PARAMETER * values["parameters"]
    computing_ns = 1e9 * size * operations_per_token / values["peak_compute"]
    found = TokenModel(
        **common,
        batch_size=size,
        compute_floor_ns=computing_ns,
        compute_bound_above_bytes_per_s=per_second(moved_bytes, computing_ns),
        memory_floor_ns=None,
        bound=None,
        crossover_batch_size=None,
        ceiling_tokens_per_s=per_second(size, computing_ns),
    )
    if bandwidth := values.get("peak_bandwidth"):
        roof = roof_of(size * operations_per_token, moved_bytes, values["peak_compute"], bandwidth)
        # What memory can deliver while one sequence computes, beyond that sequence's cache, goes to the weights.
        spare_bytes = operations_per_token / roof.ridge - cache_bytes
        found.memory_floor_ns = 1e9 * moved_bytes / bandwidth
        found.bound = roof.side
        found.crossover_batch_size = weight_bytes / spare_bytes if spare_bytes > 0 else None
        found.ceiling_tokens_per_s = per_second(size, roof.least_ns)
    return found
