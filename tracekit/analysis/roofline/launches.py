"""What a group of the capture's kernels costs: its time, and its part of the requests' latency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, sum_by
from tracekit.options.counts import Declared
from tracekit.schema.vocabulary import Term
from tracekit.trace.counters import Counted


@dataclass(frozen=True)
class Launched:
    """Calls that are alike. `request_ns` is their part of the counted requests' summed latency."""

    calls: int
    total_ns: int
    request_ns: float
    # The time of the selected GPUs, over the stretch in which the calls were looked for.
    device_ns: int
    # Those of the GPU that ran the first.
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    """One row of a roofline, before it is placed. `operator` is set where shapes gave the counts."""

    counted: Counted
    launched: Launched | None
    declared: Declared | None = None
    operator: str | None = None


def kernel_costs(analysis: Analysis, rows: Ints) -> pl.DataFrame:
    """For these operations: `name` (a code), `device`, `time` and `request_ns`.

    Latency is charged by kernel name, so each launch takes its name's charge in proportion to its time.
    """
    ops, alignment = analysis.activity.ops, analysis.alignment
    owned = alignment.owners.ops_of(alignment.counted_owners)
    lengths = ops.own_spans.lengths
    owned_by_name = sum_by(ops.name[owned], lengths[owned], len(ops.names))
    first = analysis.details.base("operation", len(ops.names), ops.names.__getitem__)
    details = analysis.details_of("everyone")
    charged = (details[Term.KERNEL] + details[Term.COMMUNICATION])[first : first + len(ops.names)]
    charge_per_ns = charged / np.maximum(owned_by_name, 1)
    return pl.DataFrame(
        {
            "name": ops.name[rows],
            "device": ops.device[rows],
            "time": lengths[rows],
            "request_ns": charge_per_ns[ops.name[rows]] * lengths[rows] * owned[rows],
        }
    )


def summed_costs(costs: pl.DataFrame, keys: Sequence[str], *others: pl.Expr) -> pl.DataFrame:
    """For each group of `kernel_costs`, in order: the keys, the sums of `time` and `request_ns`, and the `others`."""
    groups = costs.group_by(*keys, maintain_order=True).agg(pl.col("time").sum(), "request_ns", *others)
    # A grouped sum would add floats in the order in which threads finish, so its last digits would vary.
    return groups.with_columns(pl.col("request_ns").list.sum())
