"""The range tree in the report: its top in a sentence, and its heavier nodes as a table."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tracekit.core.units import duration, percent, significant
from tracekit.render.document import Cell, Listing, Section, Statement
from tracekit.schema.kernels import NO_RANGE, OTHER_RANGES, RangeNode
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_range_name
from tracekit.trace.recorder import Topic

_NAME_LENGTH = 60
_RANGES_IN_A_SENTENCE = 4
# A range with this share of the kernel time, such as the step or its epoch, says nothing until it is opened.
_SHARE_OF_A_WRAPPER = 0.8
# It is opened only if its children hold this share of it.
_LEAST_SHARE_OF_CHILDREN = 0.5
# A part of a range is named beside it from this share of the range's kernel time on.
_LEAST_SHARE_OF_A_PART = 0.05
# One of a node's folded names is named if it has this many times its even share.
_TIMES_ITS_EVEN_SHARE = 1.5
# The table leaves out nodes with less than this share of the whole.
_LEAST_SHARE_OF_A_ROW = 0.01
# A range that is entered less often than this in a unit of work gets its count, and not a mean.
_FEWEST_CALLS_FOR_A_MEAN = 0.5
# From this share of the kernel time on, a node keeps its rows even if they only repeat its figure.
_SHARE_OF_A_LARGE_NODE = 0.5
_ROWS_ON_THE_TERMINAL = 20
_INDENT = "\N{MIDDLE DOT} "


def _children(tree: Sequence[RangeNode], path: list[str]) -> list[RangeNode]:
    """The children of a path that launch kernels, largest first."""
    children = [node for node in tree if node.path[:-1] == path and node.kernel_ns]
    return sorted(children, key=lambda node: -node.kernel_ns)


def _name(node: RangeNode) -> str:
    name = short_range_name(node.path[-1], _NAME_LENGTH)
    return f"{name} (inferred)" if node.inferred else name


def _is_wrapper(node: RangeNode, whole_ns: int) -> bool:
    is_large = node.kernel_ns >= _SHARE_OF_A_WRAPPER * whole_ns
    return is_large and node.self_kernel_ns < (1 - _LEAST_SHARE_OF_CHILDREN) * node.kernel_ns


def _top(tree: Sequence[RangeNode], whole_ns: int) -> list[RangeNode]:
    """The outermost nodes that divide the kernel time, largest first."""
    top = _children(tree, [])
    while top and _is_wrapper(top[0], whole_ns):
        wrapper, *others = top
        rest = [f"the rest of {wrapper.path[-1]}"]
        own = replace(wrapper, path=rest, kernel_ns=wrapper.self_kernel_ns, folded=[])
        top = sorted([*_children(tree, wrapper.path), own, *others], key=lambda node: -node.kernel_ns)
    return top


def _parts(tree: Sequence[RangeNode], node: RangeNode, units: int) -> str:
    """What stands out inside a node: one of its folded names, or its two largest children."""
    is_uneven = bool(node.folded) and node.folded[0].kernel_ns * node.names >= _TIMES_ITS_EVEN_SHARE * node.kernel_ns
    if is_uneven and node.count > units:
        parts = [(short_range_name(node.folded[0].name, _NAME_LENGTH), node.folded[0].kernel_ns)]
    else:
        children = _children(tree, node.path)[:2]
        is_divided = len(children) > 1 and children[1].kernel_ns >= _LEAST_SHARE_OF_A_PART * node.kernel_ns
        parts = [(_name(child), child.kernel_ns) for child in children] if is_divided else []
    listed = " and ".join(f"{name} {duration(time / units)}" for name, time in parts)
    return f", of which {listed}" if listed else ""


def statements(summary: Summary, unit: str) -> Iterator[Statement]:
    tree, whole_ns, units = summary.range_tree, summary.kernels.counted_ns, summary.kernels.units
    if not units:
        return
    # Batched requests overlap, so their ranges divide nothing.
    if not summary.devices and not summary.requests.batches:
        yield from _by_host_time(tree, units, unit)
    if not whole_ns:
        return
    top = [node for node in _top(tree, whole_ns) if node.kernel_ns >= _LEAST_SHARE_OF_A_ROW * whole_ns]
    named = [node for node in top if node.path[-1] != OTHER_RANGES][:_RANGES_IN_A_SENTENCE]
    if not named:
        return
    first, *others = named
    is_whole_unit = first.kernel_ns >= _SHARE_OF_A_WRAPPER * whole_ns and first.count <= units
    if is_whole_unit and not others:
        return
    evidence = (
        f"{duration(first.kernel_ns / units)} per {unit} ({percent(first.kernel_ns, whole_ns)})"
        f"{_parts(tree, first, units)}."
    )
    if others:
        listed = (
            f"{_name(node)} {duration(node.kernel_ns / units)} ({percent(node.kernel_ns, whole_ns)})" for node in others
        )
        evidence += f" Then {'; '.join(listed)}."
    yield Statement("Ranges", f"Most kernel time is in {_name(first)}", evidence)


def _by_host_time(tree: Sequence[RangeNode], units: int, unit: str) -> Iterator[Statement]:
    """For a capture with no GPU work: the outermost ranges that divide the host's time."""

    def under(path: list[str]) -> list[RangeNode]:
        return sorted((node for node in tree if node.path[:-1] == path), key=lambda node: -node.host_ns)

    top = under([])
    while top and top[0].host_ns >= _SHARE_OF_A_WRAPPER * sum(node.host_ns for node in top):
        inner = under(top[0].path)
        if sum(node.host_ns for node in inner) < _LEAST_SHARE_OF_CHILDREN * top[0].host_ns:
            break
        top = inner
    named = [node for node in top if node.host_ns and node.path[-1] != OTHER_RANGES][:_RANGES_IN_A_SENTENCE]
    if len(named) > 1:
        first, *others = named
        listed = "; ".join(f"{_name(node)} {duration(node.host_ns / units)}" for node in others)
        evidence = f"{duration(first.host_ns / units)} per {unit}. Then {listed}."
        yield Statement("Ranges", f"Most host time is in {_name(first)}", evidence)


def sections(summary: Summary, unit: str) -> Iterator[Section]:
    tree, units = summary.range_tree, summary.kernels.units or 1
    roots = [node for node in tree if len(node.path) == 1]
    if all(node.path == [NO_RANGE] for node in roots):
        if roots:
            how = summary.capture.how_to_record.get(Topic.RANGES, "")
            yield Section("Ranges", absent=f"No range holds any of this work. {how}".strip())
        return
    on_gpu_ns = sum(node.kernel_ns + node.idle_ns for node in roots)
    kernel_ns, host_ns = sum(node.kernel_ns for node in roots), max(node.host_ns for node in roots)

    def is_heavy(node: RangeNode) -> bool:
        if not on_gpu_ns:
            return node.host_ns >= _LEAST_SHARE_OF_A_ROW * host_ns
        return node.kernel_ns > _LEAST_SHARE_OF_A_ROW * kernel_ns or node.idle_ns > _LEAST_SHARE_OF_A_ROW * on_gpu_ns

    def row(node: RangeNode) -> list[str]:
        name = Cell(_INDENT * (len(node.path) - 1) + _name(node), full=node.path[-1], place=node.example_ns)
        mean_calls = node.count / units
        calls = significant(mean_calls) if mean_calls >= _FEWEST_CALLS_FOR_A_MEAN else f"{node.count:,} in all"
        on_host = [calls, duration(node.host_ns / units)] if node.count else ["", ""]
        on_gpu = [duration(time / units) for time in (node.kernel_ns, node.self_kernel_ns, node.idle_ns)]
        return [name, *on_host, *on_gpu] if on_gpu_ns else [name, *on_host]

    headers = [f"range, per {unit}", ">calls", ">host"]
    if on_gpu_ns:
        headers += [">kernels", ">its own", ">GPU idle"]
    shown = _shallowest(_without_chains(list(filter(is_heavy, tree)), kernel_ns))
    yield Section(
        "Ranges",
        "Kernels count under the range that launched them, and GPU idle time under the range that the host was in.",
        listings=[Listing(headers, list(map(row, shown)))],
        brief_rows=_ROWS_ON_THE_TERMINAL,
    )


def _without_chains(nodes: list[RangeNode], whole_ns: int) -> list[RangeNode]:
    """Leaves out what lies under a small node if all of it launches the same kernels, as the layers of one call do."""
    kept = []
    place = 0
    while place < len(nodes):
        node = nodes[place]
        inside = [other for other in nodes[place + 1 :] if other.path[: len(node.path)] == node.path]
        is_small = 0 < node.kernel_ns < _SHARE_OF_A_LARGE_NODE * whole_ns
        is_chain = is_small and len(inside) > 1 and all(other.kernel_ns == node.kernel_ns for other in inside)
        kept.append(node)
        place += len(inside) + 1 if is_chain else 1
    return kept


def _shallowest(nodes: list[RangeNode]) -> list[RangeNode]:
    """The nodes down to the greatest depth at which they fit the terminal, so that no large branch is cut off."""
    depths = sorted(len(node.path) for node in nodes)
    too_deep = depths[_ROWS_ON_THE_TERMINAL] if len(nodes) > _ROWS_ON_THE_TERMINAL else None
    return [node for node in nodes if too_deep is None or len(node.path) < max(too_deep, 2)]
