"""What a rule may look at."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.findings.advice import Advice, Gain
from tracekit.analysis.findings.claims import Claim, IdleClaims
from tracekit.analysis.findings.lateness import FEEDERS, Lateness, explain_site
from tracekit.analysis.findings.pace import Pace
from tracekit.analysis.findings.words import Words
from tracekit.analysis.headline import runs_in_closed_loop
from tracekit.analysis.host.cold_start import ColdStart, cold_start
from tracekit.analysis.host.gpu_waits import GpuWaits, gpu_waits
from tracekit.analysis.host.sites import Site, host_sites, in_long_gaps, late_pieces
from tracekit.analysis.kernels.work import KernelWork
from tracekit.core.arrays import Ints, Mask, mask_of
from tracekit.core.intervals import Pieces
from tracekit.core.ratios import is_most
from tracekit.core.units import duration, percent
from tracekit.schema.vocabulary import Kind, Record, Term
from tracekit.trace.kernel_names import short_name

# Where the GPU waits this share of the run for a host or a loader that works beside it, that alone sets the pace: a
# saving elsewhere only lengthens the wait. Below this it is sometimes ahead, and a part of the saving stays.
_SETS_THE_PACE_SHARE = 0.25
# A limit that takes less than this off a likely gain is not worth a mention.
_NOTABLE_LOSS = 0.05
NAME_LENGTH = 50


class Evidence:
    """The analysis, and its busiest device over the time that the counted units of work cover."""

    def __init__(self, analysis: Analysis, load: DeviceLoad) -> None:
        self.analysis = analysis
        self.load = load
        self.activity = analysis.activity
        self.ops = analysis.activity.ops
        self.alignment = analysis.alignment
        self.recorder = analysis.activity.trace.info.recorder
        source = analysis.alignment.source
        self.unit = "step" if runs_in_closed_loop(analysis) and source.unit == "request" else source.unit
        if source.name == "capture":
            self.unit = "run"
        # The requests in the statistics, their number, and their latency by term.
        self.is_counted = analysis.groups.everyone
        self.count = int(np.count_nonzero(self.is_counted))
        self.terms: Ints = analysis.terms[self.is_counted].sum(axis=0)
        self._advice: dict[object, list[Advice]] = {}

    def advice_of(self, rule: "Callable[[Evidence], Iterable[Advice]]") -> list[Advice]:
        """A rule's advice, worked out once, since other rules ask for it too."""
        if rule not in self._advice:
            self._advice[rule] = list(rule(self))
        return self._advice[rule]

    @cached_property
    def words(self) -> Words:
        calls_hip = any(name.startswith("hip") for name in self.activity.calls.names)
        on_amd = calls_hip or self.kernel_work.on_amd
        return Words(self.kernel_work.stack, "amd" if on_amd else self.load.timeline.facts.get("vendor"))

    @cached_property
    def kernel_work(self) -> KernelWork:
        return KernelWork(self.analysis, self.load)

    @cached_property
    def owner_count(self) -> int:
        """Batches, or else requests, that launched something on this device in the span."""
        owners = self.alignment.owners
        here = mask_of(owners.of_op[self.load.timeline.rows], len(owners))
        return max(int(np.count_nonzero(self.alignment.counted_owners & here)), 1)

    @cached_property
    def graphs_hide_kernels(self) -> bool:
        graphs = self.operations(self.ops.record[self.load.rows] == Record.GRAPH)
        return is_most(self.ops.spans[graphs].total, self.load.running_ns[Kind.KERNEL])

    @cached_property
    def waits(self) -> GpuWaits:
        return gpu_waits(self.analysis, self.load)

    @cached_property
    def cold_start(self) -> ColdStart | None:
        return cold_start(self.analysis)

    @cached_property
    def pace(self) -> Pace:
        return Pace(self.analysis, self.load, self.waits, self.owner_count)

    @cached_property
    def claims(self) -> IdleClaims:
        return IdleClaims(self.analysis, self.load, self._late, self.waits, self.owner_count, self.cold_start)

    @cached_property
    def _late(self) -> Pieces:
        return late_pieces(self.analysis, self.load)

    @cached_property
    def sites(self) -> list[Site]:
        """Where the host was in all long gaps, whichever rule claims them."""
        return host_sites(self.analysis, self.load, in_long_gaps(self.load, self._late))

    @cached_property
    def lateness(self) -> list[Lateness]:
        """The sites of the gaps that no other rule claims, each with what held the thread up."""
        late = self.claims.late(Claim.LATE_HOST)
        is_all = late.spans.total == sum(site.where.time_ns for site in self.sites)
        sites = self.sites if is_all else host_sites(self.analysis, self.load, late)
        return [explain_site(site, late, self.words, self.load.span_ns) for site in sites]

    @cached_property
    def loader_wait_ns(self) -> int:
        """The idle time in which the host waits for a loader or a decoder that runs beside it."""
        return sum(late.site.where.time_ns for late in self.lateness if late.occupation in FEEDERS and late.is_waiting)

    def share(self, nanoseconds: int) -> str:
        """A time with its share of the scored span, such as `3.10 ms (4.2%)`."""
        return f"{duration(nanoseconds)} ({percent(nanoseconds, self.load.span_ns)})"

    def operations(self, chosen: Mask) -> Ints:
        """The rows of the operations that start in the scored time, from a mask over `load.rows`."""
        rows = np.flatnonzero(chosen) + self.load.rows.start
        return rows if len(self.load.cover) == 1 else rows[self.load.scores(self.ops.spans.start[rows])]

    def name_of(self, op: int) -> str:
        return short_name(self.ops.names[self.ops.name[op]], NAME_LENGTH)

    def kernel_gain(self, bound_ns: int, saved_ns: int, assumes: str) -> Gain:
        """The gain of a fix that is expected to take `saved_ns` off the GPU's work, and at most `bound_ns`.

        Less work shortens the run only until the host, or its loader, becomes the limit.
        """
        gain = self.host_gain(bound_ns, saved_ns, assumes)
        # A capture does not show every wait, so a host that is rarely late is taken to have some slack too.
        late_ns = self.pace.late_ns - self.loader_wait_ns
        slack_ns = max(self.pace.host_slack_ns, round(saved_ns * self._left_by(late_ns)))
        if gain.likely_ns <= slack_ns:
            return gain
        return _limited(Gain(bound_ns, saved_ns, assumes), slack_ns, "the host")

    def host_gain(self, bound_ns: int, saved_ns: int, assumes: str) -> Gain:
        """The gain of a fix that removes idle time, which only a loader beside the launching thread can limit."""
        likely_ns = min(round(saved_ns * self._left_by(self.loader_wait_ns)), self.pace.loader_slack_ns)
        return _limited(Gain(bound_ns, saved_ns, assumes), likely_ns, "the data loader")

    def _left_by(self, starved_ns: int) -> float:
        """The share of a saving that stays, where something that runs beside the GPU starves it for this long."""
        return max(1 - starved_ns / (_SETS_THE_PACE_SHARE * self.load.span_ns), 0)

    def latency_gain(self, bound_ns: int, saved_ns: int, assumes: str) -> Gain:
        """Savings in summed latency, as the same shares of the span, so that all findings rank on one scale."""
        latency_ns = max(int(self.terms.sum()), 1)
        return Gain(self.load.span_ns * bound_ns // latency_ns, self.load.span_ns * saved_ns // latency_ns, assumes)

    def worst_request(self, term: Term) -> tuple[int, int]:
        row = int(np.argmax(self.analysis.terms[:, term] * self.is_counted))
        spans = self.analysis.requests.spans
        return int(spans.start[row]), int(spans.end[row])


def _limited(gain: Gain, likely_ns: int, limit: str) -> Gain:
    notable = likely_ns < (1 - _NOTABLE_LOSS) * gain.likely_ns
    assumes = f"{gain.assumes}, and that {limit} then limits the gain" if notable else gain.assumes
    return Gain(gain.bound_ns, min(likely_ns, gain.bound_ns), assumes)
