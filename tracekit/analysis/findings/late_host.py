"""Host work or waiting that leaves the device with nothing to run."""

import re
from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.host.sites import Site
from tracekit.core.units import duration, percent, plural
from tracekit.options.changes import Changes
from tracekit.trace.kernel_names import short_name


def find(evidence: Evidence) -> Iterator[Advice]:
    for site in evidence.sites:
        waiting = 2 * sum(time for _, time in site.waits) > site.time_ns
        yield Advice(
            f"The GPU idles while the host {_activity(site, waiting)}",
            list(_lines(evidence, site)),
            _fix(site, waiting),
            Gain(site.time_ns, site.time_ns, ""),
            site.longest,
            whatif=Changes(host_speedup=((_literal(site.name), 2),)) if site.name else None,
        )


def _literal(label: str) -> str:
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", label).replace("#", ".*")


def _activity(site: Site, waiting: bool) -> str:
    if site.name:
        return f"is in {site.name}"
    if waiting:
        return f"waits in {site.waits[0][0]}"
    if site.functions and 4 * site.functions[0][1] > site.time_ns:
        return f"runs {short_name(site.functions[0][0], 50)}"
    return f"does other work in {site.ranges[-1]}" if site.ranges else "does other work"


def _lines(evidence: Evidence, site: Site) -> Iterator[str]:
    def listed(shares: list[tuple[str, int]]) -> str:
        large = [(name, time) for name, time in shares if 25 * time >= site.time_ns]
        return ", ".join(f"{short_name(name, 50)} ({percent(time, site.time_ns)})" for name, time in large)

    yield (
        f"That is {evidence.share(site.time_ns)}, and the longest stretch is "
        f"{duration(site.longest[1] - site.longest[0])}."
    )
    serves = evidence.unit == "request" or evidence.alignment.source.continuous
    if not site.ranges and serves and not evidence.alignment.arrivals:
        yield (
            f"This lies between {plural(evidence.unit)}, so it may only be a wait for arrivals; --request-log "
            f"would tell."
        )
    if len(site.ranges) > 1:
        yield f"Ranges: {' > '.join(site.ranges)}."
    if operators := listed(site.operators):
        yield f"Framework operators: {operators}."
    if waits := listed(site.waits):
        yield f"OS calls: {waits}."
    if functions := listed(site.functions):
        yield f"Hottest sampled functions: {functions}."
    if site.descheduled_ns and 10 * site.descheduled_ns > site.time_ns:
        yield f"The thread was off the CPU for {percent(site.descheduled_ns, site.time_ns)} of it."


def _fix(site: Site, waiting: bool) -> str:
    if waiting or 2 * (site.descheduled_ns or 0) > site.time_ns:
        return (
            "The thread is waiting, not computing. Speed up what feeds it (more loader workers, deeper prefetch, "
            "faster I/O), or move the wait off the launching thread."
        )
    fix = "Shorten this work, or do it on another thread while the GPU runs the previous step."
    if not (site.name or site.functions or site.operators):
        fix += " To see what it is, add NVTX ranges or record with --sample=process-tree."
    return fix
