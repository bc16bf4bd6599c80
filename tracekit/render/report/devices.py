"""The report's sections on each GPU's time, and on what full overlap would allow."""

from collections.abc import Iterator

from tracekit.core.units import duration, percent, plural, significant
from tracekit.render.document import Listing, Section
from tracekit.render.report import tables, wording
from tracekit.schema.devices import Device, Pipeline
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import word

# A model that is slower than the run by this factor does not describe it.
_MODEL_FAILS = 1.05
# A run within this factor of the model is at its ceiling.
_AT_THE_CEILING = 1.01


def sections(summary: Summary) -> Iterator[Section]:
    if not summary.devices:
        return
    yield Section(
        "GPUs over the whole capture",
        f"This includes start-up, and all else outside the counted {plural(wording.unit_noun(summary))}.",
        lines=[(f"GPU {device.id}", _overlap(device)) for device in summary.devices if device.overlap_gain_bound_ns],
        listings=[tables.devices(summary.devices), tables.causes(summary.devices)],
    )
    rows = [[share.name, duration(share.time_ns)] for share in summary.background]
    yield Section(
        "Background work",
        f"GPU time that no {wording.unit_noun(summary)} owns, by the range that launched it.",
        listings=[Listing(["background work", ">time"], rows)],
        brief_rows=0,
    )
    if summary.pipeline:
        stages = [[word(stage), duration(time)] for stage, time in summary.pipeline.stages_ns.items()]
        yield Section(
            "Pipeline",
            "Modelled from each stage's median time.",
            lines=[("Pipeline", _ceiling(summary, summary.pipeline))],
            listings=[Listing(["stage", ">median per batch"], stages)],
        )


def _overlap(device: Device) -> str:
    sentences = []
    if device.hidden_copy_ns:
        sentences.append(f"Kernels hide {duration(device.hidden_copy_ns)} of copying.")
    if device.hidden_communication_ns:
        sentences.append(f"Kernels hide {duration(device.hidden_communication_ns)} of communication.")
    if device.both_directions_ns:
        sentences.append(f"H2D and D2H copies run at once for {duration(device.both_directions_ns)}.")
    if device.copy_engines == 1:
        sentences.append("It has one copy engine.")
    bound = device.overlap_gain_bound_ns
    sentences.append(
        f"Perfect overlap would save at most {duration(bound)} ({percent(bound, device.end_ns - device.start_ns)})."
    )
    return " ".join(sentences)


def _ceiling(summary: Summary, model: Pipeline) -> str:
    if model.cycle_ns > _MODEL_FAILS * model.observed_cycle_ns:
        return "No ceiling can be modelled: the batches differ too much, or run side by side."
    if model.observed_cycle_ns <= _AT_THE_CEILING * model.cycle_ns:
        return "The run is already at the ceiling that full overlap would allow."
    return (
        f"If copies overlapped kernels fully and {wording.gpu_name(summary)} never waited for the host, "
        f"it could reach {significant(model.ceiling_per_s)} {plural(summary.requests.unit)}/s (modelled)."
    )
