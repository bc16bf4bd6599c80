"""How a baseline found its units of work, so that a new capture can be given the same ones."""

from dataclasses import dataclass

from tracekit.schema.summary import Summary

# Enough kernels to tell one phase of a run from another.
_LEADING_KERNELS = 8


@dataclass(frozen=True)
class Precedent:
    """A preference, which the user's flags override. The fields mean what they do in a summary's `requests`.

    `method` is the version of the method that made the baseline. `kernels` are those with most time in its units.
    A long kernel name is cut short, so match it as a prefix.
    """

    method: int
    source: str
    unit: str
    pattern: str | None
    batch_pattern: str | None
    chosen_by: str | None
    scope: str | None
    period_operations: int | None
    period_kernels: int | None
    kernels: tuple[str, ...]

    @staticmethod
    def of(baseline: Summary) -> "Precedent":
        requests = baseline.requests
        kernels = [operation.name for operation in baseline.series.work.operations if operation.kind == "kernel"]
        return Precedent(
            method=baseline.method,
            source=requests.source,
            unit=requests.unit,
            pattern=requests.pattern,
            batch_pattern=requests.batches.pattern if requests.batches else None,
            chosen_by=requests.chosen_by,
            scope=requests.scope,
            period_operations=requests.period.operations if requests.period else None,
            period_kernels=requests.period.kernels if requests.period else None,
            kernels=tuple(name.partition("...")[0] for name in kernels[:_LEADING_KERNELS]),
        )
