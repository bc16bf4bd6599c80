"""Small builders that the parts of a summary share."""

from collections.abc import Iterable

import numpy as np

from tracekit.core.arrays import Ints, nearest_rank
from tracekit.schema.records import LONGEST_NAME, Distribution, Share
from tracekit.schema.vocabulary import Term


def distribution(values: Ints) -> Distribution:
    if not len(values):
        return Distribution()
    ranked = np.sort(values)
    percentiles = {f"p{percent}": int(ranked[nearest_rank(len(ranked), percent)]) for percent in (50, 90, 95, 99)}
    return Distribution(
        min=int(ranked[0]), max=int(ranked[-1]), mean=round(int(ranked.sum()) / len(ranked)), **percentiles
    )


def by_term(values: Ints) -> dict[str, int]:
    return dict(zip(Term.labels(), values.tolist(), strict=True))


def shares(named: Iterable[tuple[str, str, int]], whole_ns: int) -> list[Share]:
    """Shares from (category, name, time), with whatever they leave of the whole."""
    listed = [Share(name=name[:LONGEST_NAME], category=category, time_ns=int(time)) for category, name, time in named]
    rest = whole_ns - sum(share.time_ns for share in listed)
    return [*listed, Share(name="other", category="other", time_ns=rest)] if rest else listed
