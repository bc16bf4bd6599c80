"""From a trace and options to requests that own device operations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.requests.logged import from_log
from tracekit.align.requests.requests import Requests, from_batches, from_owners
from tracekit.align.selection import Selection, on_devices, select, skip_first
from tracekit.align.units.attribution import attribute
from tracekit.align.units.candidates import Candidate
from tracekit.align.units.choice import Choice, Chooser
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners, whole_capture
from tracekit.align.units.periods import find_periods
from tracekit.align.units.ranks import Steps, find_steps
from tracekit.align.units.stretches import counted_stretches
from tracekit.core.arrays import Ints, Mask
from tracekit.core.intervals import Intervals
from tracekit.options.options import Options
from tracekit.schema.precedent import Precedent
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.logs import RequestLog
from tracekit.trace.presets import Preset, preset_of
from tracekit.trace.trace import Trace


@dataclass(frozen=True)
class Source:
    """Where the requests came from. `name` is log, nvtx, period or capture."""

    name: str
    unit: str
    choice: Choice | None = None
    widened: bool = False
    overlapping: int = 0
    period_operations: int | None = None
    period_kernels: int | None = None
    membership: str | None = None
    # Whether the owners are batches. With a log they may instead be the server's side of each request.
    batched: bool = False
    preset: Preset | None = None

    @property
    def continuous(self) -> bool:
        """Whether the stack is a token server, whose requests each take many steps."""
        return self.preset is not None and self.preset.continuous


@dataclass(frozen=True)
class Alignment:
    activity: Activity
    families: Families
    options: Options
    source: Source
    candidates: list[Candidate]
    kernel_total_ns: int
    owners: Owners
    steps: Steps
    requests: Requests
    selection: Selection
    batch_sizes: Ints
    # The requests to the selected devices at any time. Only requests apart from their batches show when they arrived.
    arrivals: Requests | None

    @cached_property
    def counted_owners(self) -> Mask:
        """The owners, of every rank, behind the requests in the statistics."""
        chosen = self.requests.owners_of(self.requests.counted, len(self.owners))
        return self.steps.worst(chosen) > 0

    @cached_property
    def stretches(self) -> Intervals:
        """The time that the counted units account for, as a cover. It has a hole wherever a unit is left out."""
        counted = self.counted_owners
        return counted_stretches(self.activity, self.owners, counted, ~counted)


def align(trace: Trace, options: Options, log: RequestLog | None = None, like: Precedent | None = None) -> Alignment:
    activity = Activity(trace, options.communication)
    selection = select(activity, options)
    families = Families(activity.ranges)
    chooser = Chooser(activity, families)
    source, owners = _from_ranges(activity, chooser, options) or _without_ranges(activity, selection)

    eligible = on_devices(activity, owners, selection)
    steps = find_steps(activity, owners, eligible)
    choice = source.choice
    # A batch that the window cuts matters only to those members that it cuts too.
    truncation = (
        owners.truncation if log or (choice and choice.batches) else selection.truncate(owners.spans, owners.truncation)
    )
    truncation = np.maximum(steps.worst(truncation), steps.incomplete(eligible) * Truncation.CAPTURE_EDGE)
    owners = replace(owners, truncation=truncation.astype(np.int8))
    kept = steps.slowest(owners)

    owning = (choice.batches or choice.requests) if choice else None
    preset = preset_of(families.names[int(activity.ranges.name[owning.rows[0]])]) if owning else None
    membership = options.membership or ("all" if preset and preset.continuous else "last")
    source, tied = replace(source, preset=preset), None
    if log:
        requests, tied = from_log(activity, families, log, owning, owners, kept, membership == "all")
        batched = source.unit != "request" or bool(choice and choice.batches)
        source = replace(source, name="log", unit="request", batched=batched)
    elif choice and choice.batches:
        ranges = choice.requests, choice.batches
        requests, tied = from_batches(activity, families, ranges, owners, kept, membership == "all", steps.any_ranks)
        source = replace(source, batched=True)
    else:
        requests = from_owners(activity, families, owning, owners, steps, kept)
    if tied is not None:
        requests = replace(requests, truncation=selection.truncate(requests.spans, requests.truncation))
        source = replace(source, membership="ids" if tied else membership)
    sizes = requests.membership.member_counts(len(owners)) if requests.membership else np.ones(len(owners), np.int64)
    requests = requests.where(np.append(eligible, True)[requests.owner])
    arrivals = requests if requests.membership else None
    requests = requests.where(selection.touches(requests.spans))
    requests, selection = skip_first(activity, owners, requests, selection, options.skip, source.unit)
    return Alignment(
        activity,
        families,
        options,
        source,
        chooser.candidates,
        chooser.kernel_total_ns,
        owners,
        steps,
        requests,
        selection,
        sizes,
        arrivals,
    )


def _from_ranges(activity: Activity, chooser: Chooser, options: Options) -> tuple[Source, Owners] | None:
    ops = activity.ops
    for choice in chooser.proposals(options):
        owners, widened, overlapping = attribute(activity, (choice.batches or choice.requests).rows, options)
        # Ranges that merely coincide with the work, such as concurrent requests on a front end, cannot own it.
        owned_ns = int(ops.spans[ops.computes & (owners.of_op >= 0)].total) if choice.enclosed_kernel_ns else 0
        if 2 * owned_ns >= choice.enclosed_kernel_ns or options.attribution == "thread":
            unit = "step" if choice.unit_guessed and _runs_ahead(owners) else choice.unit
            return Source("nvtx", unit, choice, widened, overlapping), owners
    return None


def _runs_ahead(owners: Owners) -> bool:
    """Whether one thread mostly closes the next range before this one's work is done, as only a loop does."""
    order = np.argsort(owners.thread, kind="stable")
    thread, host, work_end = owners.thread[order], owners.host[order], owners.work_end[order]
    ahead = (work_end[:-1] > host.end[1:]) & (host.end[:-1] <= host.start[1:]) & (thread[:-1] == thread[1:])
    return 2 * int(np.count_nonzero(ahead)) > len(owners)


def _without_ranges(activity: Activity, selection: Selection) -> tuple[Source, Owners]:
    periods = find_periods(activity, np.isin(activity.ops.device, selection.devices))
    if periods:
        return Source(
            "period", "step", period_operations=periods.operations, period_kernels=periods.kernels
        ), periods.owners
    owners = whole_capture(activity, selection.operations(activity), (selection.low, selection.high))
    return Source("capture", "request"), owners
