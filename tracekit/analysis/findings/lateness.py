"""Decides what held the host up at a site. Names come first, then samples, then the kind of wait."""

import re
from typing import NamedTuple

import numpy as np

from tracekit.analysis.findings.pace import Pace
from tracekit.analysis.findings.words import Words
from tracekit.analysis.host.occupation import DECODER_KERNELS, Occupation, leading, of_function, of_os_call, of_range
from tracekit.analysis.host.sites import Site
from tracekit.analysis.host.whereabouts import Whereabouts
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


class Lateness(NamedTuple):
    site: Site
    occupation: Occupation
    # Whether the thread slept, as opposed to doing the work itself.
    is_waiting: bool
    # Whether the gaps lie between units of work.
    is_between_units: bool
    # Why we think so, where no name says it.
    inferred_from: str | None = None


def explain_site(site: Site, late: Pieces, words: Words, pace: Pace) -> Lateness:
    """`late` holds the site's gaps, among others."""
    where = site.where
    analysis = where.analysis
    ops, of_op = analysis.activity.ops, analysis.alignment.owners.of_op
    held = RunningTotal(where.cover).within(analysis.activity.threads.axis.place(ops.thread[late.row], late.spans))
    late, held = late.where(held > 0), held[held > 0]
    between_units = bool(where.is_most(held[of_op[late.row] != of_op[late.row - 1]].sum()))

    if named := _by_name(site):
        is_waiting = where.is_waiting or any("MultiProcessing" in name for name in _enclosing_names(where))
        return Lateness(site, named, is_waiting, between_units)
    if where.is_most(_before_decoded_frames(where, late.row, held)):
        return Lateness(site, Occupation.DECODER, True, between_units, "The next kernel converts a decoded frame.")
    if not where.is_waiting:
        return Lateness(site, Occupation.WORK, False, between_units)

    wait = _kind_of_wait(where, words)
    if wait in _QUEUE_WAITS and analysis.alignment.source.unit != "request" and not words.serves:
        if where.is_most(RunningTotal(pace.loading).within(late.spans).sum()):
            return Lateness(site, Occupation.LOADER, True, between_units, "The loader's threads are at work meanwhile.")
        uploads = where.is_most(held[ops.kind[late.row] == Kind.TRANSFER_IN].sum())
        if words.has_loaders and uploads and between_units and site.name is None:
            reason = "The thread sleeps between steps, and its next act is an H2D copy, so it waits for input."
            return Lateness(site, Occupation.LOADER, True, between_units, reason)
    return Lateness(site, wait, True, between_units)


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
    waits = ((of_os_call(name), time) for name, time in where.os_calls)
    return leading(waits, _TELLING_SAMPLE_SHARE * where.time_ns) or Occupation.UNKNOWN_WAIT
