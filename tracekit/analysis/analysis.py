"""One aligned capture, with each analysis computed on first use and shared by the rest."""

from collections import Counter
from functools import cached_property

import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.analysis import totals
from tracekit.analysis.cadence import cycles
from tracekit.analysis.details import Details
from tracekit.analysis.device_time import Devices
from tracekit.analysis.groups import form_groups
from tracekit.analysis.host_view import HostView
from tracekit.analysis.module_loads import module_loads
from tracekit.analysis.request_terms import charging_for
from tracekit.analysis.segments import Sweep
from tracekit.core.arrays import Mask
from tracekit.core.intervals import Lanes, union


class Analysis:
    def __init__(self, alignment: Alignment) -> None:
        self.alignment, self.activity, self.requests = alignment, alignment.activity, alignment.requests
        self.details = Details()
        self.devices = Devices(alignment)
        self.host = HostView(alignment, self.details)
        self.module_loads = module_loads(self.activity)
        axis = Lanes(alignment.owners.spans)
        self.charging = charging_for(alignment, axis)
        sweep = Sweep(alignment, axis, self.details)
        self.segments = sweep.run(self.devices, self.host, union(self.module_loads[0]), self.charging.cuts)
        self.terms = self.charging.terms(self.segments)
        self.latency = self.requests.spans.lengths
        self.cycle = cycles(self.requests.lane, self.requests.beat, self.requests.counted)
        self.groups = form_groups(self.latency, self.requests.counted)

    @cached_property
    def chosen_operations(self) -> Mask:
        return totals.chosen_operations(self.alignment)

    @cached_property
    def kernels(self) -> pl.DataFrame:
        return totals.kernel_totals(self.alignment, self.chosen_operations)

    @cached_property
    def copies(self) -> pl.DataFrame:
        return totals.copy_totals(self.alignment, self.chosen_operations)

    @cached_property
    def calls(self) -> pl.DataFrame:
        return totals.call_totals(self.alignment)

    @cached_property
    def background(self) -> Counter[str]:
        return totals.background_totals(self.alignment, self.devices)
