"""Decides what held the host up at a site. Names come first, then samples, then the kind of wait."""

import re
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.findings.words import Words
from tracekit.analysis.host.occupation import (
    DECODER_KERNELS,
    Occupation,
    leading,
    of_built_in,
    of_function,
    of_os_call,
    of_range,
)
from tracekit.analysis.host.sites import Site, is_inside_unit, ranges_meanwhile
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.analysis.kernels.stack import trains
from tracekit.core.arrays import Ints, median, sum_by
from tracekit.core.intervals import Pieces, RunningTotal
from tracekit.schema.vocabulary import Kind

# The few hottest functions rarely hold all of a library's time, so this share is enough to name the library.
_TELLING_SAMPLE_SHARE = 0.25
# CPython waits for the GIL in timed waits of 5 ms. Its locks and queues use semaphores.
_GIL_WAIT = "pthread_cond_timedwait"
_LONGEST_GIL_WAIT_NS = 5_500_000
# The waits in which a thread can be when it takes a batch from a loader's queue.
_QUEUE_WAITS = (Occupation.OTHER_THREAD, Occupation.SOCKET, Occupation.UNKNOWN_WAIT)
# PyTorch's names for its two kinds of loader.
_LOADER_WITH_WORKERS = "_MultiProcessingDataLoaderIter"
_LOADER_WITHOUT_WORKERS = "_SingleProcessDataLoaderIter"
# These supply input beside the launching thread, at a pace of their own.
FEEDERS = (Occupation.LOADER, Occupation.DECODER)


class Lateness(NamedTuple):
    site: Site
    occupation: Occupation
    # Whether the thread slept, as opposed to doing the work itself.
    is_waiting: bool
    # Whether the gaps lie between units of work.
    is_between_units: bool
    # A sentence on what the thread waits for, where its own ranges do not say.
    clue: str | None = None


def explain_site(site: Site, late: Pieces, words: Words, span_ns: int) -> Lateness:
    """`late` holds the site's gaps, among others."""
    where = site.where
    analysis = where.analysis
    ops, of_op = analysis.activity.ops, analysis.alignment.owners.of_op
    held = RunningTotal(where.cover).within(analysis.activity.threads.axis.place(ops.thread[late.row], late.spans))
    next_op, held = late.row[held > 0], held[held > 0]
    before_units = bool(where.is_most(held[of_op[next_op] != of_op[next_op - 1]].sum()))
    found = Lateness(site, Occupation.WORK, where.is_waiting, before_units and not is_inside_unit(where))

    named = _by_name(site)
    # A token server's "get next batch" is its scheduler.
    if named == Occupation.LOADER and not words.serves:
        return found._replace(occupation=named, is_waiting=_waits_for_workers(where, words))
    if named and named != Occupation.LOADER:
        return found._replace(occupation=named)
    if where.is_most(_before_decoded_frames(where, next_op, held)):
        clue = "The next kernel converts a decoded frame."
        return found._replace(occupation=Occupation.DECODER, is_waiting=True, clue=clue)
    if not found.is_waiting:
        return found

    found = found._replace(occupation=_kind_of_wait(where, words))
    if found.occupation not in _QUEUE_WAITS:
        return found
    may_serve = _may_serve(analysis, words)
    if may_serve and found.is_between_units and site.name is None and not analysis.alignment.arrivals:
        return found._replace(occupation=Occupation.ARRIVALS)
    meanwhile = [analysis.alignment.families.label(family) for family in ranges_meanwhile(where, span_ns)]
    for name in meanwhile:
        if (feeder := of_range(name)) in FEEDERS:
            return found._replace(occupation=feeder, clue=f"Meanwhile another thread is in {name}.")
    uploads = where.is_most(held[ops.kind[next_op] == Kind.TRANSFER_IN].sum())
    if words.has_loaders and not may_serve and before_units and uploads and site.name is None:
        clue = "The thread sleeps before each step and then copies to the GPU, so it waits for input."
        return found._replace(occupation=Occupation.LOADER, clue=clue)
    return found._replace(clue=f"Meanwhile another thread is in {meanwhile[0]}.") if meanwhile else found


def _waits_for_workers(where: Whereabouts, words: Words) -> bool:
    """Whether a thread in a loader waits for its workers, as opposed to reading and preparing the batch itself."""
    names = " ".join(_enclosing_names(where))
    if _LOADER_WITH_WORKERS in names or _LOADER_WITHOUT_WORKERS in names:
        return _LOADER_WITH_WORKERS in names
    return where.is_waiting and _kind_of_wait(where, words) != Occupation.FILE


def _may_serve(analysis: Analysis, words: Words) -> bool:
    source = analysis.alignment.source
    is_triton = source.preset is not None and source.preset.stack == "Triton"
    return words.serves or is_triton or (source.unit == "request" and source.name != "capture" and not trains(analysis))


def _enclosing_names(where: Whereabouts) -> list[str]:
    return [where.analysis.alignment.families.label(family) for family in where.enclosing]


def _by_name(site: Site) -> Occupation | None:
    """From the site's own name and the ranges inside it. Those around it, up to the whole run, say little."""
    where = site.where
    names = _enclosing_names(where)
    inner = names[names.index(site.name) :] if site.name in names else [site.name or ""]
    by_range = next(filter(None, map(of_range, reversed(inner))), None)
    sampled = ((of_function(name), time) for name, time in where.sampled_functions)
    return by_range or leading(sampled, _TELLING_SAMPLE_SHARE * where.time_ns)


def _before_decoded_frames(where: Whereabouts, next_ops: Ints, held: Ints) -> int:
    ops = where.analysis.activity.ops
    by_name = sum_by(ops.name[next_ops], held, len(ops.names))
    return sum(int(by_name[name]) for name in np.flatnonzero(by_name) if re.search(DECODER_KERNELS, ops.names[name]))


def _kind_of_wait(where: Whereabouts, words: Words) -> Occupation:
    if words.is_python and where.os_calls and where.os_calls[0][0] == _GIL_WAIT:
        os_calls = where.analysis.activity.os_calls
        spans, rows = where.analysis.host.os_calls.during(where.cover)
        if median(spans.lengths[os_calls.name[rows] == os_calls.names.index(_GIL_WAIT)]) <= _LONGEST_GIL_WAIT_NS:
            return Occupation.GIL
    waits = [(of_built_in(name), time) for name, time in where.python_waits]
    waits += [(of_os_call(name), time) for name, time in where.os_calls]
    return leading(waits, _TELLING_SAMPLE_SHARE * where.time_ns) or Occupation.UNKNOWN_WAIT
