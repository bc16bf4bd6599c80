"""The critical path in words and tables."""

from collections.abc import Iterator

from tracekit.core.units import counted, duration, percent
from tracekit.render.document import Cell, Listing, Section, name_cell
from tracekit.schema.critical_path import CriticalPath
from tracekit.schema.kernels import NO_RANGE, PATH_SEPARATOR
from tracekit.schema.vocabulary import IdleCause, word

# Smaller shares of the path are left out of its sentence and its tables.
_LEAST_NAMED_SHARE = 0.05
_LEAST_LISTED_SHARE = 0.005
# A range is named by the last few levels of its path.
_LEVELS_SHOWN = 2


def arrivals_set_the_time(path: CriticalPath) -> bool:
    return max(path.parts_ns, key=path.parts_ns.__getitem__, default=None) == IdleCause.NO_REQUEST.label


def path_sentence(path: CriticalPath) -> tuple[str, str]:
    """What holds most of the path, and the shares of its parts."""
    ranked = sorted(path.parts_ns.items(), key=lambda part: -part[1])
    named = [part for part in ranked[1:] if part[1] >= _LEAST_NAMED_SHARE * path.time_ns]
    first, *others = (f"{percent(time, path.time_ns)} {word(part)}" for part, time in [*ranked[:1], *named])
    sentences = [f"Its other parts are {', '.join(others)}."] if others else []
    if len(path.ranges) > 1 and path.ranges[0].path != [NO_RANGE]:
        top = path.ranges[0]
        sentences.append(
            f"Its largest range is {top.path[-1]}, with {percent(top.device_ns + top.host_ns, path.time_ns)}."
        )
    if arrivals_set_the_time(path):
        return (
            "Arrivals set the elapsed time",
            f"For {percent(ranked[0][1], path.time_ns)} of the critical path, the next request has not come yet.",
        )
    return f"The critical path is {first}", " ".join(sentences)


def sections(path: CriticalPath | None, noun: str) -> Iterator[Section]:
    """`noun` is the word for a unit of work."""
    if path is None or not path.parts_ns:
        return
    scope = f"through {counted(path.count, noun)}" if path.whole_units else f"through a part of one {noun}"
    headline, rest = path_sentence(path)
    per_unit = f">per {noun}" if path.whole_units else ">time"
    yield Section(
        "Critical path",
        f"The chain of work that sets the time, {scope}. Speeding up anything else gains nothing. Modelled.",
        lines=[("Path", f"{headline}. {rest}".strip())],
        listings=[listing for listing in (_ranges(path, per_unit), _kernels(path, per_unit)) if listing.rows],
        brief_rows=0,
    )


def _share(path: CriticalPath, time: int) -> Cell:
    return Cell(percent(time, path.time_ns), share=time / path.time_ns)


def _ranges(path: CriticalPath, per_unit: str) -> Listing:
    rows: list[list[str]] = [
        [
            Cell(PATH_SEPARATOR.join(node.path[-_LEVELS_SHOWN:]), full=PATH_SEPARATOR.join(node.path)),
            duration((node.device_ns + node.host_ns) / path.count),
            _share(path, node.device_ns + node.host_ns),
            duration(node.device_ns / path.count),
            duration(node.host_ns / path.count),
        ]
        for node in path.ranges
        if node.device_ns + node.host_ns >= _LEAST_LISTED_SHARE * path.time_ns
    ]
    return Listing(["range on the path", per_unit, ">share", ">GPU", ">host"], rows)


def _kernels(path: CriticalPath, per_unit: str) -> Listing:
    rows: list[list[str]] = [
        [
            name_cell(kernel.name),
            duration(kernel.on_path_ns / path.count),
            _share(path, kernel.on_path_ns),
            percent(kernel.time_ns - kernel.on_path_ns, kernel.time_ns),
        ]
        for kernel in path.kernels
        if kernel.time_ns >= _LEAST_LISTED_SHARE * path.time_ns
    ]
    return Listing(["kernel on the path", per_unit, ">share", ">hidden"], rows)
