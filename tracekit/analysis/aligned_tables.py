"""The selected part of a capture as tables that join on integer keys. docs/exports.md describes them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.ranges.report import range_tree_frame
from tracekit.core.arrays import Ints, Mask, expand, factorize, take
from tracekit.core.intervals import Intervals
from tracekit.schema.kernels import PATH_SEPARATOR
from tracekit.schema.vocabulary import CopyCause, IdleCause, KernelClass, Kind

# Each key is the first column of its table. In any other table, a column of that name refers to it.
KEYS = {"request": "requests", "owner": "owners", "operation": "operations", "call": "calls", "node": "range_tree"}


def _key(name: str, rows: Ints) -> pl.Series:
    return pl.Series(name, rows.astype(np.int64)).replace(-1, None)


def _rows(table: pa.Table, chosen: Mask) -> pl.DataFrame:
    return pl.DataFrame(table if chosen.all() else table.filter(chosen))


def aligned_tables(analysis: Analysis, requests: pl.DataFrame, power: pl.DataFrame) -> dict[str, pl.DataFrame]:
    alignment, activity = analysis.alignment, analysis.activity
    selection, trace, ops = alignment.selection, activity.trace, activity.ops
    operations = np.flatnonzero(selection.operations(activity))
    # A launch call and an owner stay with their operation, even from before the window.
    calls = np.append(analysis.chosen_calls, False)
    calls[ops.call[operations]] = True
    serving = (
        alignment.steps.worst(analysis.requests.owners_of(np.ones(len(requests), bool), len(alignment.owners))) > 0
    )
    owners = serving | alignment.owners.having(selection.operations(activity))
    pids = np.unique(np.concatenate([ops.pid[operations], alignment.owners.pid[owners], analysis.requests.pid]))
    everywhere = len(selection.devices) == len(ops.on_device)

    def on_host(table: pa.Table, spans: Intervals) -> pl.DataFrame:
        frame = _rows(table, selection.touches(spans))
        return frame if everywhere else frame.filter(pl.col("pid").is_in(pids.tolist()))

    links = (_key("owner", alignment.owners.of_op[operations]), _key("call", ops.call[operations]))
    return {
        "requests": requests.select(_key("request", np.arange(len(requests))), pl.all()),
        "owners": _owners(analysis, np.flatnonzero(owners)),
        "members": _members(analysis),
        "segments": analysis.segments.frame().filter(pl.col("owner").is_in(np.flatnonzero(serving).tolist())),
        "operations": _rows(trace.operations, selection.operations(activity)).select(
            _key("operation", operations),
            *links,
            pl.exclude("kind"),
            pl.lit(_kinds(ops.kind[operations])),
            *_kernel_columns(analysis, operations),
        ),
        "calls": _rows(trace.calls, calls[:-1]).select(_key("call", np.flatnonzero(calls[:-1])), pl.all()),
        "ranges": on_host(trace.ranges, activity.ranges.spans),
        "range_tree": _range_tree(analysis, operations),
        "os_calls": on_host(activity.os_calls.table, activity.os_calls.spans),
        "devices": pl.DataFrame(trace.devices).filter(pl.col("device").is_in(list(selection.devices))),
        "causes": pl.concat(_causes(analysis)).sort("device", "start_ns"),
        "power": power.filter(pl.col("time_ns").is_between(selection.low, selection.high)),
    }


def _kinds(kind: Ints) -> pl.Series:
    """Unlike the trace's own column, this obeys `--communication`."""
    return pl.Series("kind", Kind.labels(), pl.Enum(Kind.labels())).gather(kind)


def _kernel_columns(analysis: Analysis, operations: Ints) -> list[pl.Series]:
    """Each operation's class, precision and place in the range tree."""
    classes, tree = analysis.classes, analysis.tree
    labels = [facts.kernel_class.label if facts else None for facts in classes.facts]
    precisions = [facts.precision if facts else None for facts in classes.facts]
    variant, node = classes.variant[operations], tree.of_op[operations]
    nodes, position = factorize(node)
    return [
        pl.Series("kernel_class", labels, pl.Enum(KernelClass.labels())).gather(variant),
        pl.Series("precision", precisions, pl.Categorical).gather(variant),
        _key("node", node),
        pl.Series("range_path", [tree.path_text(node) for node in nodes.tolist()], pl.Categorical).gather(position),
    ]


def _range_tree(analysis: Analysis, operations: Ints) -> pl.DataFrame:
    """With the nodes of operations that no counted unit owns, so that every key has its row. CSV has no lists."""
    frame = range_tree_frame(analysis.range_times, also=analysis.tree.of_op[operations])
    return frame.with_columns(pl.col("path").list.join(PATH_SEPARATOR))


def _owners(analysis: Analysis, rows: Ints) -> pl.DataFrame:
    alignment, activity = analysis.alignment, analysis.activity
    owners = alignment.owners
    name = _key("name", take(activity.ranges.name, owners.range_row[rows], -1))
    return pl.DataFrame(
        [
            _key("owner", rows),
            _key("leader", alignment.steps.step[rows]),
            alignment.families.names.gather(name).alias("name"),
            pl.Series("start_ns", owners.spans.start[rows]),
            pl.Series("end_ns", owners.spans.end[rows]),
            _key("pid", owners.pid[rows]),
            _key("tid", take(activity.threads.tid, owners.thread[rows], -1)),
        ]
    )


def _members(analysis: Analysis) -> pl.DataFrame:
    membership = analysis.requests.membership
    request, owner = np.arange(len(analysis.requests)), analysis.requests.owner
    if membership:
        inner, place = expand(membership.between.start, membership.between.end)
        request, owner = np.append(membership.request, inner), np.append(membership.batch, membership.chain[place])
    return pl.DataFrame([_key("request", request), _key("owner", owner)]).sort("request", "owner")


def _causes(analysis: Analysis) -> Iterator[pl.DataFrame]:
    def frame(device: int, state: str, cause: str, spans: Intervals) -> pl.DataFrame:
        labels = pl.lit(device, pl.Int32).alias("device"), pl.lit(state).alias("state"), pl.lit(cause).alias("cause")
        return pl.DataFrame({"start_ns": spans.start, "end_ns": spans.end}).select(*labels, pl.all())

    yield frame(0, "", "", Intervals.of())
    for load in analysis.loads:
        device = load.timeline.device
        yield from (frame(device, "idle", cause.label, load.idle_causes[cause].spans) for cause in IdleCause)
        yield from (
            frame(device, "exposed_copy", cause.label, load.exposure.causes[cause].spans) for cause in CopyCause
        )
