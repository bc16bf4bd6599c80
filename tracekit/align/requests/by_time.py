"""Ties requests to batches by time alone, which is an inference.

Algorithm: the batches are put in order of start, one replica after another. Those inside a request's lifetime are
then one run of that chain, found with two binary searches. With batches at 10-18, 20-28 and 30-38, a request that
lives from 5 to 32 has the first two.
"""

import numpy as np

from tracekit.align.requests.membership import Membership, lanes_around
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Ints, Mask, factorize, take
from tracekit.core.intervals import Intervals


def by_time(requests: Intervals, pid: Ints, batches: Owners, eligible: Mask, every: bool, pooled: bool) -> Membership:
    """Each request gets the last batch, or `every` batch, inside its lifetime.

    Where every request's process has batches of its own, they are replicas and only those count, unless `pooled`.
    """
    chain = np.flatnonzero(eligible)
    request_lane = np.zeros(len(requests), np.int32)
    chain_lane = np.zeros(len(chain), np.int32)
    if not pooled and np.isin(pid, batches.pid[chain]).all():
        chain = chain[np.argsort(batches.pid[chain], kind="stable")]
        pids, chain_lane = factorize(batches.pid[chain])
        request_lane[:] = np.searchsorted(pids, pid)

    # From here on, times are on one axis with a lane for each replica.
    axis = lanes_around(int(chain_lane.max(initial=0)) + 1, requests, batches.spans)
    lifetimes = axis.place(request_lane, requests)
    on_host = axis.place(chain_lane, batches.host[chain])
    done = batch_done(batches)[chain] + axis.shift[chain_lane]

    first = np.searchsorted(np.maximum.accumulate(on_host.start), lifetimes.start)
    stop = _count_ended(done, lifetimes.end)
    # Where no batch's work ends in time, the request did not wait for it, and the batch's range must do.
    stop = np.where(stop > first, stop, _count_ended(on_host.end, lifetimes.end))
    runs = Intervals(first, stop)
    if every:
        return _every_batch(runs, chain, chain_lane)
    return _last_batch(runs, chain, done, lifetimes.end)


def batch_done(batches: Owners) -> Ints:
    """A batch has served its members once its device work is done, however early or late its range closes."""
    return np.where(batches.has_work, batches.work_end, batches.host.end)


def _count_ended(ends: Ints, times: Ints) -> Ints:
    """For each time, the position after the last batch of the chain that has ended by then."""
    earliest_from_here_on = np.minimum.accumulate(ends[::-1])[::-1]
    return np.searchsorted(earliest_from_here_on, times, "right")


def _last_batch(runs: Intervals, chain: Ints, done: Ints, request_end: Ints) -> Membership:
    """Where instances run side by side, the reply follows the batch that ended last, not the one that began last."""
    served = np.flatnonzero(runs.end > runs.start)
    by_end = np.argsort(done, kind="stable")
    ended_last = take(by_end, np.searchsorted(done[by_end], request_end[served], "right") - 1, -1)
    last = np.where(ended_last >= runs.start[served], ended_last, runs.end[served] - 1)
    return Membership.of_pairs(served, chain[last], len(runs))


def _every_batch(runs: Intervals, chain: Ints, chain_lane: Ints) -> Membership:
    served = np.flatnonzero(runs.end > runs.start)
    several = np.flatnonzero(runs.end > runs.start + 1)
    request = np.concatenate([several, served])
    position = np.concatenate([runs.start[several], runs.end[served] - 1])
    order = np.argsort(request, kind="stable")
    second = np.minimum(runs.start + 1, len(chain))
    between = Intervals(second, np.maximum(runs.end - 1, second))
    return Membership(request[order], chain[position[order]], between, chain, chain_lane)
