"""From a trace and options to requests that own device operations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.events.dependencies import Dependencies
from tracekit.align.requests.logged import from_log
from tracekit.align.requests.requests import Requests, from_batches, from_owners
from tracekit.align.selection import Selection, on_devices, select, skip_first, within_phase
from tracekit.align.trust.damage import Damage, find_damage, trusted_activity, without_damaged
from tracekit.align.units.candidates import Candidate
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.align.units.ranks import Steps, find_steps
from tracekit.align.units.search import Phases, UnitSearch, follows_first_method
from tracekit.align.units.source import Source
from tracekit.align.units.stretches import counted_stretches
from tracekit.align.units.warm_up import warm_up
from tracekit.core.arrays import Ints, Mask
from tracekit.core.blocks import together
from tracekit.core.intervals import Intervals
from tracekit.options.options import Options
from tracekit.schema.precedent import Precedent
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.logs import RequestLog
from tracekit.trace.trace import Trace


@dataclass(frozen=True)
class Alignment:
    """Operations belong to `owners`. Owners of several ranks form `steps`, and steps are or serve `requests`."""

    activity: Activity
    dependencies: Dependencies
    families: Families
    options: Options
    damage: Damage
    phases: Phases
    source: Source
    # The families of ranges that could be the unit of work, best first.
    candidates: list[Candidate]
    # The sum of the lengths of all the capture's kernels.
    kernel_total_ns: int
    owners: Owners
    steps: Steps
    # The selected requests, with those that are left out of the statistics.
    requests: Requests
    selection: Selection
    # For each owner: how many requests it served.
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
        elsewhere = ~on_devices(self.activity, self.owners, self.selection)
        return counted_stretches(self.activity, self.owners, self.counted_owners, ~self.counted_owners & ~elsewhere)

    def stretches_on(self, device: int) -> Intervals:
        """The same for one GPU. Where GPUs work apart, each has only the time of its own units."""
        ops, owners = self.activity.ops, self.owners
        if len(ops.on_device) < 2 or np.any(self.steps.ranks > 1):
            return self.stretches
        here = owners.having(ops.device == device)
        if not np.any(self.counted_owners & here) or not np.any(self.counted_owners & ~here):
            return self.stretches
        return counted_stretches(self.activity, owners, self.counted_owners & here, ~self.counted_owners & here)


def align(trace: Trace, options: Options, log: RequestLog | None = None, like: Precedent | None = None) -> Alignment:
    """`like` is a baseline whose units of work the capture should share, where it has them and no flag differs."""
    activity, clock_shift_ns = trusted_activity(trace, options)
    selection = select(activity, options)
    families = Families(activity.ranges)
    search = UnitSearch(activity, families, selection, options, served=log is not None, like=like)
    dependencies = Dependencies(activity)
    marked, _ = together(search.marking_ranges, lambda: dependencies.event_edges, rows=len(activity.ops))
    damage = find_damage(activity, families, marked.owners if marked else None, clock_shift_ns)
    # Ranges that lost records must not pass for another phase.
    marked = marked._replace(owners=without_damaged(activity, marked.owners, damage)) if marked else None
    (source, owners), phases = search.units(marked)
    owners = without_damaged(activity, owners, damage)

    eligible = on_devices(activity, owners, selection)
    serves_requests = log is not None or bool(source.choice and source.choice.batches)
    # Batches stand or fall with their requests, and a baseline of the first method counted every whole unit.
    steady_only = not serves_requests and not follows_first_method(like)
    if steady_only and np.any(owners.has_work & eligible & owners.whole):
        owners = owners.leaving_out(search.marker.launch_nothing(owners), Truncation.NO_WORK)
    steps = find_steps(activity, owners, eligible, within_process=not follows_first_method(like))
    # A batch that the window cuts matters only to those members that it cuts too.
    if not serves_requests:
        owners = replace(owners, truncation=selection.truncate(owners.spans, owners.truncation))
    owners = _alike_in_each_step(owners, steps).leaving_out(steps.incomplete(eligible), Truncation.CAPTURE_EDGE)
    # A token server's first steps are slow because they prefill, which every new request needs.
    if steady_only and not (source.continuous or options.skip or options.window):
        cold = warm_up(activity, owners, owners.whole & eligible, search.declared_warm_up, source.unit == "request")
        owners = owners.leaving_out(steps.worst(cold) > 0, Truncation.WARM_UP)

    source, requests = _requests(activity, families, options, log, source, owners, steps)
    if requests.membership:
        requests = replace(requests, truncation=selection.truncate(requests.spans, requests.truncation))
    sizes = requests.membership.member_counts(len(owners)) if requests.membership else np.ones(len(owners), np.int64)
    requests = requests.where(np.append(eligible, True)[requests.owner])
    arrivals = requests if requests.membership else None
    if options.phase is not None:
        phase = phases.each[phases.chosen]
        requests, selection = within_phase(requests, selection, phase.start, phase.end)
    requests = requests.where(selection.touches(requests.spans))
    requests, selection = skip_first(activity, owners, requests, selection, options.skip, source.unit)
    return Alignment(
        activity=activity,
        dependencies=dependencies,
        families=families,
        options=options,
        damage=damage,
        phases=phases,
        source=source,
        candidates=search.candidates(source),
        kernel_total_ns=search.kernel_total_ns,
        owners=owners,
        steps=steps,
        requests=requests,
        selection=selection,
        batch_sizes=sizes,
        arrivals=arrivals,
    )


def _alike_in_each_step(owners: Owners, steps: Steps) -> Owners:
    """A step is left out if any of its ranks is."""
    return replace(owners, truncation=steps.worst(owners.truncation).astype(np.int8))


def _requests(
    activity: Activity,
    families: Families,
    options: Options,
    log: RequestLog | None,
    source: Source,
    owners: Owners,
    steps: Steps,
) -> tuple[Source, Requests]:
    """The requests of a log, those of ranges beside batches, or else the owners themselves."""
    choice, kept = source.choice, steps.slowest(owners)
    owning = choice.owning if choice else None
    membership = options.membership or ("all" if source.continuous else "last")
    if log:
        requests, tied = from_log(activity, families, log, owning, owners, kept, membership == "all")
        batched = source.unit != "request" or bool(choice and choice.batches)
        source = replace(source, name="log", unit="request", batched=batched)
    elif choice and choice.batches:
        ranges = choice.requests, choice.batches
        requests, tied = from_batches(activity, families, ranges, owners, kept, membership == "all", steps.any_ranks)
        source = replace(source, batched=True)
    else:
        return source, from_owners(activity, families, owning, owners, steps, kept)
    return replace(source, membership="ids" if tied else membership), requests
