"""The time of a device, as the summary gives it."""

from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.schema.devices import Device, Throughput
from tracekit.schema.vocabulary import TRANSFERS, Kind


def summarize_device(load: DeviceLoad) -> Device:
    timeline = load.timeline
    whole = load.whole()
    time = timeline.time_ns()
    exposed = load.exposure.causes.totals()
    return Device(
        id=timeline.device,
        name=timeline.facts.get("name"),
        copy_engines=timeline.copy_engines,
        start_ns=timeline.start,
        end_ns=timeline.end,
        time_ns=time,
        idle_ns=load.idle_causes.totals(),
        exposed_copy_ns=exposed,
        hidden_copy_ns=whole.copying_ns - sum(exposed.values()),
        both_directions_ns=sum(whole.running_ns[kind] for kind in TRANSFERS) - whole.copying_ns,
        hidden_communication_ns=whole.running_ns[Kind.COMMUNICATION] - time["communication"],
        overlap_gain_bound_ns=whole.overlap_bound_ns,
        throughput=Throughput(
            start_ns=load.start,
            end_ns=load.end,
            scores_ns=load.scores_ns,
            idle_ns={cause.label: time for cause, time in load.idle_ns.items()},
            verdict=load.verdict,
            span_ns=load.span_ns,
        ),
    )
