"""The headline of work that runs in a closed loop: how long a step takes, and what binds it."""

from collections.abc import Iterator

from tracekit.core.units import duration, percent, plural, significant
from tracekit.render import glossary
from tracekit.render.document import Cell, Listing, Part, Statement
from tracekit.render.phrases import capitalized
from tracekit.render.report.wording import busiest_device, gpu_name, occupants, unit_noun
from tracekit.schema.capture import Coverage
from tracekit.schema.summary import LoaderLimit, Summary, UnitTime
from tracekit.schema.vocabulary import TRANSFERS, IdleCause, Kind, word

# Smaller parts of a step are left out of its table.
_LEAST_LISTED_SHARE = 0.0005
# A second cause of idle time is named from this share of a step.
_LEAST_NAMED_SHARE = 0.1
# A step is slow from this many times the median.
_UNEVEN_RATIO = 2
_LEAST_STEPS_TO_COMPARE = 10
# Kernels that take less of a step than this do not bind it, even as its largest part.
_LEAST_BINDING_SHARE = 0.5
_LEAST_SPAN_TO_JUDGE_NS = 10_000_000
_LEAST_WORK_TO_JUDGE_NS = 100_000
# The host sets the length of a one-shot run if the GPU's span is under this share of it.
_SLIGHT_SPAN_SHARE = 1 / 3
# Any program may take this long to start CUDA and to end.
_USUAL_START_UP_NS = 2_000_000_000
# Copies bind together where the lesser direction takes this share of the greater.
_BOTH_DIRECTIONS = 0.4

_HOST_CAUSES = ("allocation", "module_load", "sync", "blocked", "host_work")
_WHILE = {
    "profiler": "while the profiler flushes its buffers",
    "staging": "while the driver stages pageable copies",
    "launch": "in the short gaps before launched work starts",
    "dependency": "while launched work waits for something that the trace does not show",
    "allocation": "while the host allocates or frees memory",
    "module_load": "while code is loaded or compiled",
    "sync": "while the host returns from a synchronisation",
    "blocked": "while the host waits",
    "no_request": "while no request is open",
    "host_work": "while the host runs its own code",
    "unknown": "before operations whose launch was not recorded",
}


def idle_ns(headline: UnitTime) -> int:
    return sum(time for part, time in headline.parts_ns.items() if part in IdleCause.labels())


def binding_part(summary: Summary, headline: UnitTime) -> str:
    """The key of what sets the step time. Copies count even where kernels hide them, since the link can still bind."""
    parts = headline.parts_ns
    scored = busiest_device(summary).throughput
    working = {kind.label: parts[kind.label] for kind in Kind}
    copies = {kind.label: scored.scores_ns[kind.label] // headline.count for kind in TRANSFERS}
    working |= copies
    if min(copies.values()) >= _BOTH_DIRECTIONS * max(copies.values()) > 0:
        working["transfer"] = _exposed_copying_ns(headline)
    waiting = {
        "host_work": sum(parts[cause] for cause in _HOST_CAUSES),
        "launch": parts["launch"] + parts["unknown"],
        "dependency": parts["dependency"],
        "profiler": parts["profiler"],
    }
    rivals = waiting if sum(waiting.values()) > max(working.values()) else working
    return max(rivals, key=rivals.__getitem__)


def _exposed_copying_ns(headline: UnitTime) -> int:
    return sum(headline.parts_ns[part] for part in ("transfer_in", "transfer_out", "staging"))


def statement(summary: Summary, headline: UnitTime) -> Statement:
    bound = binding_part(summary, headline)
    noun = unit_noun(summary)
    limit = headline.loader_limit
    sentences = [_behind_the_loader(headline, limit) if limit else _where_time_goes(summary, headline, bound)]
    if has_little_work(summary) and not is_too_short(summary):
        sentences.append(
            f"Its work takes only {duration(headline.time_ns - idle_ns(headline))}, so much of this is start-up."
        )
    if noun == "run":
        label = "GPU span"
        lasts = duration(summary.capture.end_ns - summary.capture.start_ns)
        if not is_mostly_host(summary):
            sentences.insert(0, f"That is from the first GPU operation to the last, of {lasts} recorded.")
    else:
        label = f"{noun.capitalize()} time"
        sentences += _unevenness(summary)
    time = duration(headline.time_ns)
    if summary.requests.count > 1:
        time += f" ({significant(1e9 / headline.time_ns)} {plural(noun)}/s)"
    colour = "blocked" if limit else {"transfer": "transfer_in"}.get(bound, bound)
    return Statement(label, f"{time}, {_verdict(summary, headline, bound)}", " ".join(sentences), colour)


def has_little_work(summary: Summary) -> bool:
    """A one-shot run with so little GPU work is nearly all first-use costs."""
    headline = summary.headline
    if headline is None or unit_noun(summary) != "run":
        return False
    return headline.time_ns - idle_ns(headline) < _LEAST_WORK_TO_JUDGE_NS


def is_too_short(summary: Summary) -> bool:
    """A run with little work, in which the host too does not do enough for a verdict."""
    headline = summary.headline
    return headline is not None and has_little_work(summary) and headline.time_ns < _LEAST_SPAN_TO_JUDGE_NS


def is_mostly_host(summary: Summary) -> bool:
    """A one-shot run that spends most of its time before its first GPU operation, or after its last."""
    headline, coverage = summary.headline, summary.coverage
    if headline is None or coverage is None or unit_noun(summary) != "run" or len(summary.run_phases) > 1:
        return False
    recorded_ns = summary.capture.end_ns - summary.capture.start_ns
    return headline.time_ns < _SLIGHT_SPAN_SHARE * recorded_ns and coverage.unaccounted_ns > _USUAL_START_UP_NS


def whole_run(summary: Summary, headline: UnitTime, coverage: Coverage) -> Statement:
    """The statement that leads the report of a run that `is_mostly_host`."""
    recorded_ns = summary.capture.end_ns - summary.capture.start_ns
    outside = (
        f"{duration(coverage.unaccounted_ns)} ({percent(coverage.unaccounted_ns, recorded_ns)}) pass before the first "
        f"GPU operation or after the last{occupants(coverage)}."
    )
    scope = f"The figures and fixes below concern only the {duration(headline.time_ns)} between them."
    return Statement("Run time", f"{duration(recorded_ns)}, host-bound", f"{outside} {scope}", "host_work")


def _verdict(summary: Summary, headline: UnitTime, bound: str) -> str:
    if is_too_short(summary):
        return "with too little GPU work to judge"
    if headline.loader_limit:
        return "bound by the data loader"
    if bound == "kernel" and headline.parts_ns["kernel"] < _LEAST_BINDING_SHARE * headline.time_ns:
        return "with no single bottleneck"
    return glossary.BOUNDS[bound]


def _behind_the_loader(headline: UnitTime, limit: LoaderLimit) -> str:
    whole = headline.time_ns
    copies = f", and its late copies {percent(limit.copies_ns, whole)}" if limit.copies_ns else ""
    return (
        f"One of its stages is running {percent(limit.busy_share)} of the time, so faster kernels gain little. "
        f"Kernels run {percent(headline.parts_ns['kernel'], whole)} of the time. "
        f"Waiting for a batch takes {percent(limit.idle_ns, whole)}{copies}."
    )


def _where_time_goes(summary: Summary, headline: UnitTime, bound: str) -> str:
    parts, whole = headline.parts_ns, headline.time_ns
    gpu = gpu_name(summary)
    idle = percent(idle_ns(headline), whole)
    if bound in IdleCause.labels():
        return f"{capitalized(gpu)} is idle {idle} of the time{_idle_causes(headline)}."
    busy = f"Kernels run {percent(parts['kernel'], whole)} of the time"
    if bound != "kernel":
        if bound == "transfer":
            exposed = f"{percent(parts['transfer_in'] + parts['transfer_out'], whole)} of the time goes to copying"
        else:
            exposed = f"{percent(parts[bound], whole)} of the time goes to {glossary.TERM_MEANINGS[bound]}"
        busy = f"{exposed} with no kernel running. Kernels run {percent(parts['kernel'], whole)}"
    causes = _idle_causes(headline) if idle_ns(headline) >= _LEAST_NAMED_SHARE * whole else ""
    return f"{busy}, and {gpu} is idle {idle}{causes}."


def _idle_causes(headline: UnitTime) -> str:
    parts = headline.parts_ns
    first, second, *_ = sorted(IdleCause.labels(), key=lambda cause: -parts[cause])
    if parts[second] < _LEAST_NAMED_SHARE * headline.time_ns:
        return f", mostly {_WHILE[first]}"
    shares = (f"{percent(parts[cause], headline.time_ns)} {_WHILE[cause]}" for cause in (first, second))
    return f": {' and '.join(shares)}"


def _unevenness(summary: Summary) -> Iterator[str]:
    cycles = summary.series.cycles
    times = sorted(cycles.cycle_ns)
    if cycles.block_size > 1 or len(times) < _LEAST_STEPS_TO_COMPARE:
        return
    noun = unit_noun(summary)
    usual = max(times[len(times) // 2], 1)
    slow = [time for time in times if time >= _UNEVEN_RATIO * usual]
    if sum(slow) - usual * len(slow) < _LEAST_NAMED_SHARE * sum(times):
        return
    ratio = significant(sum(slow) / len(slow) / usual)
    if len(slow) == 1:
        yield f"One {noun} takes {ratio} times the median."
    else:
        yield f"The {plural(noun)} are uneven: {len(slow):,} of them take about {ratio} times the median."


def label_of(part: str) -> str:
    return f"idle: {word(part)}" if part in IdleCause.labels() else word(part)


def parts(headline: UnitTime) -> list[Part]:
    return [Part(key, label_of(key), time) for key, time in headline.parts_ns.items() if time]


def listing(summary: Summary, headline: UnitTime) -> Listing:
    rows: list[list[str]] = [
        [
            Cell(label, colour=key),
            duration(time),
            Cell(percent(time, headline.time_ns), colour=key, share=time / headline.time_ns),
            key,
        ]
        for key, label, time in sorted(parts(headline), key=lambda part: -part.time_ns)
        if time >= _LEAST_LISTED_SHARE * headline.time_ns
    ]
    return Listing(["GPU time", f">per {unit_noun(summary)}", ">share", "key"], rows)
