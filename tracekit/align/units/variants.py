"""Splits ranges of one name into phases where they go on to run another program, as a benchmark's variants do.

Algorithm: tag each unit with its longest kernel. The units can be cut wherever no tag occurs on both sides, so
`a a b a c c c` can be cut only before the first `c`. A cut stands if its two sides spend most of their time in
different kernels. Steps of varying shape reuse their kernels, and so stay one phase.
"""

import itertools

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Ints, factorize, max_by, sum_by

# Two stretches are one program if each spends this share of its kernel time in kernels that the other runs too.
_SHARED_WORK = 0.5
# With more than this, the units are simply unlike one another.
_MOST_VARIANTS = 64


def split_variants(activity: Activity, owners: Owners) -> list[Ints]:
    """The rows of the owners, in groups that follow one another. Only whole ones tell where to cut."""
    everyone = np.arange(len(owners))
    rows = np.flatnonzero(owners.whole & (owners.kernel_ns > 0))
    if len(rows) < 2 * MIN_REPEATS:
        return [everyone]
    ops, name_count = activity.ops, len(activity.ops.names)
    kernel_ns = ops.spans.lengths * ops.computes
    # The name rides below the length, so the greatest value of each owner names its longest kernel.
    longest = max_by(owners.of_op, kernel_ns * name_count + ops.name, len(owners) + 1)[rows] % name_count
    tags, tag = factorize(longest)
    position = np.arange(len(rows))
    last_use = np.maximum.accumulate(max_by(tag, position, len(tags))[tag])
    cuts = np.flatnonzero(last_use[:-1] == position[:-1]) + 1
    cuts = cuts[(np.diff(cuts, prepend=0) >= MIN_REPEATS) & (len(rows) - cuts >= MIN_REPEATS)]
    if not 0 < len(cuts) < _MOST_VARIANTS:
        return [everyone]

    group = np.full(len(owners) + 1, len(cuts) + 1)
    group[rows] = np.searchsorted(cuts, position, "right")
    profiles = sum_by(group[owners.of_op] * name_count + ops.name, kernel_ns, (len(cuts) + 2) * name_count)
    neighbours = itertools.pairwise(profiles.reshape(-1, name_count)[:-1])
    differ = [min(familiar_share(a, b), familiar_share(b, a)) < _SHARED_WORK for a, b in neighbours]
    return np.split(everyone, rows[cuts[differ]])


def familiar_share(profile: Ints, other: Ints) -> float:
    """The share of one profile's time in kernels that the other has too. A profile is kernel time by name."""
    return int(profile[other > 0].sum()) / max(int(profile.sum()), 1)
