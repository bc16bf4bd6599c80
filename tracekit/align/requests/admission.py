"""When a token server admitted each request, where its steps' names say how many prompts they prefill."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.align.events.activity import Activity
from tracekit.align.requests.by_time import batch_done
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Ints, Mask
from tracekit.core.intervals import Intervals
from tracekit.trace.presets import preset_of


class StepMembers(NamedTuple):
    """By owner: how many requests its name says that it prefills, and how many it decodes."""

    prefill: Ints
    decode: Ints


def step_members(activity: Activity, families: Families, owners: Owners) -> StepMembers | None:
    """None unless the steps are of a stack whose names tell."""
    if not len(owners) or owners.range_row.min() < 0:
        return None
    names = families.names.gather(activity.ranges.name[owners.range_row])
    preset = preset_of(names[0])
    if preset is None or not preset.phases:
        return None
    prefill, decode = (
        names.str.extract(preset.phases, group).cast(pl.Int64, strict=False).fill_null(0).to_numpy() for group in (1, 2)
    )
    return StepMembers(prefill, decode)


def admission_times(requests: Intervals, first_token: Ints, steps: Owners, prefills: Mask, kept: Mask) -> Ints:
    """By request: the start of the step that admitted it, or its own start where no step can have.

    A request is admitted by a step that prefills. Without the time of its first token (-1), that is taken to be the
    first such step after its start. With it, the last such step before that token finished its prompt. A long prompt
    takes several steps in a row, of which only the last gives anyone a first token, so those before it count too.
    """
    rows = np.flatnonzero(kept)
    position = np.flatnonzero(prefills[rows])
    if not len(position):
        return requests.start
    starts = np.maximum.accumulate(steps.host.start[rows[position]])
    ends = np.maximum.accumulate(batch_done(steps)[rows[position]])

    # From here on, steps are numbered among those that prefill.
    earliest = np.searchsorted(starts, requests.start)
    finishing = np.searchsorted(ends, first_token, "right") - 1
    is_known = (first_token >= 0) & (finishing >= earliest)

    gives_a_token = np.zeros(len(position), bool)
    gives_a_token[finishing[is_known]] = True
    begins_a_prompt = np.append(True, gives_a_token[:-1] | (np.diff(position) > 1))
    prompt_began = np.maximum.accumulate(np.where(begins_a_prompt, np.arange(len(position)), 0))

    admitting = np.where(is_known, np.maximum(prompt_began[finishing], earliest), earliest)
    admitted = np.append(starts, requests.end.max(initial=0))[admitting]
    return np.where(admitted < requests.end, admitted, requests.start)
