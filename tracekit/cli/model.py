"""`tracekit model`."""

from typing import Any

import click

from tracekit.cli import flags
from tracekit.options.fields import flag_of

_PEAKS = {
    "peak_compute": ("RATE", "Such as 15Top/s."),
    "peak_bandwidth": ("RATE", "Of the GPU's memory, such as 900GB/s."),
}
_BATCH = {"batch_size": ("N", "[default: 1]")}


@click.group()
def model() -> None:
    """Does sums on paper, with the formulas that the analyses use."""


def _add(kind: str, purpose: str, **figures: tuple[str, str]) -> None:
    """Adds the command `tracekit model KIND`. Each figure is a flag, given as its metavar and its help."""

    @flags.page_outputs()
    def run(**given: Any) -> None:
        from tracekit.api.model import model as run_model
        from tracekit.cli.outputs import deliver_result

        deliver_result(lambda: run_model(kind, **given), flags.take_destinations(given))

    options: list[click.Parameter] = [
        click.Option([flag_of(name)], metavar=metavar, help=text) for name, (metavar, text) in figures.items()
    ]
    model.command(kind, help=purpose, params=options)(run)


_add(
    "pipeline",
    "The latency of a batch's path, and the cycle and ceiling that full overlap would allow.",
    dwell=("TIME", "The oldest request's wait for its batch."),
    host_pre=("TIME", "Host work before the first launch."),
    transfer_in=("TIME", "Copying a batch to the GPU."),
    launch=("TIME", "Waiting for launches to take effect."),
    kernel=("TIME", "A batch's kernels, such as 10.8ms. Required."),
    transfer_out=("TIME", "Copying it back."),
    host_post=("TIME", "Host work after the last operation."),
    copy_engines=("N", "With 1, both directions share an engine. [default: 2]"),
    **_BATCH,
)
_add(
    "roofline",
    "A kernel's intensity, bound and least time, and those of a fused version. The first four flags are required.",
    operations=("COUNT", "Such as 36Gop."),
    bytes=("SIZE", "Moved to and from memory, such as 3.6GB."),
    **_PEAKS,
    observed=("TIME", "Its measured time."),
    fused_operations=("COUNT", "After fusion. [default: the same]"),
    fused_bytes=("SIZE", "After fusion. [default: the same]"),
    fused_observed=("TIME", "Its measured time after fusion."),
)
_add(
    "tokens",
    "The compute and memory floors on the time between tokens, and the batch size at which they cross.",
    parameters=("N", "Such as 70B or 500e9. Required, as is --peak-compute."),
    bytes_per_parameter=("N", "[default: 2]"),
    **_PEAKS,
    cache=("SIZE", "The key-value cache of one sequence. [default: none]"),
    **_BATCH,
)
