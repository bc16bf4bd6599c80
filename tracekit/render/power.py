"""Energy as sentences, tables and a chart, for every kind of output."""

import itertools
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.energy.account import Account
from tracekit.analysis.energy.meter import Meter
from tracekit.core.arrays import Floats, Ints, run_heads
from tracekit.core.units import duration, energy, figure, percent, plural
from tracekit.render import charts, outcomes
from tracekit.render.document import Chart, Document, Listing, Section, Statement
from tracekit.render.phrases import capitalized
from tracekit.schema.energy import BOUNDARY_NAMES, Energy, PowerSummary, Sensor, Stretch
from tracekit.schema.vocabulary import word

_MOST_POINTS = 1500
_MOST_LINES = 16
# A line of fewer readings shows each as a dot.
_MOST_DOTS = 40
# The chart shows this share of the interval's length before and after it.
_MARGIN_SHARE = 0.2
# GPUs whose energies lie this close used about the same.
_ALIKE_SHARE = 0.02
_BLANKS = ("", "n/a")
_SENSOR_NAMES = {"cpu": "CPU", "dram": "DRAM", "psu": "PSU", "system": "system", "module": "module"}
# The warnings that mean a figure may be far from the truth.
_CAUTIONS = ("implausible_power", "stuck_sensor", "totals_disagree")
_HOW_TO_RECORD = (
    "No power was logged. Run nvidia-smi --query-gpu=timestamp,index,uuid,power.draw --format=csv -lms 100 beside "
    "the program, and give its output with --power."
)


def sensor_name(sensor_id: str, boundary: str) -> str:
    """`GPU 0` or `CPU 1`, after any host or file that tells it from another."""
    place, _, own = sensor_id.rpartition(":")
    kind = own.rstrip("0123456789")
    if kind in _SENSOR_NAMES:
        name = f"{_SENSOR_NAMES[kind]} {own.removeprefix(kind)}".strip()
    elif own.isdigit() and boundary in ("gpu", "unknown"):
        name = f"GPU {own}" if boundary == "gpu" else f"sensor {own}"
    else:
        return sensor_id
    return f"{name} ({place})" if place else name


def _name(sensor: Sensor) -> str:
    return sensor_name(sensor.id, sensor.boundary)


def statements(found: Energy | None, unit: str | None = "request") -> Iterator[Statement]:
    """`unit` is what the run repeats, such as `step`. It is None for a run that is one piece of work."""
    if found is None:
        return
    if found.total_j is None:
        believed = any(
            sensor.energy_j is not None or not sensor.duration_ns for sensor in found.sensors if sensor.charged
        )
        reason = "The readings span no time in which the work ran." if believed else "No reading can be believed."
        yield Statement("Energy", "Not known", reason)
        return
    whole = f"a mean of {figure(found.mean_w, ' W')} for {duration(found.end_ns - found.start_ns)}"
    headline = energy(found.total_j)
    sentences = [f"That is {whole}."]
    if unit and found.active_j is not None:
        sentences = [f"The total while the {plural(unit)} ran is {energy(found.total_j)}: {whole}."]
    count = 1.0
    if unit and found.successes:
        count = found.successes
        headline = f"{energy(found.per_success_j)} per {'success' if unit == 'request' else unit}"
    if found.parts_j:
        sentences.insert(0, _parts(found, count))
    if found.per_token_j:
        sentences.append(f"Each output token takes {energy(found.per_token_j)}.")
    if found.boundary == "unknown":
        sentences.append("The log does not say what it measures: state that with --boundary gpu, host or system.")
    yield Statement("Energy", f"{headline} ({BOUNDARY_NAMES[found.boundary]})", " ".join(sentences), "queue")


def _parts(found: Energy, count: float) -> str:
    """`count` is what the headline divides the total by."""
    gpu, host = found.parts_j["gpu"], found.parts_j["host"]
    share = percent(host, gpu + host)
    return f"The GPU takes {energy(gpu / count)} of that, and the host {energy(host / count)} ({share})."


def _lines(found: Energy, unit: str | None) -> Iterator[tuple[str, str]]:
    yield from _heaviest(found)
    if unit and found.active_j is not None:
        each = "" if found.per_request_j is None else f", or {energy(found.per_request_j)} each"
        rest = f" The other {energy(found.idle_j)} went to idling and other work." if found.idle_j else ""
        yield plural(unit).capitalize(), f"They take {energy(found.active_j)}{each} ({found.request_basis}).{rest}"
    if found.terms_j and found.active_j:
        terms = ", ".join(f"{word(term)} {energy(joules)}" for term, joules in found.terms_j.items() if joules)
        yield "By kind of work", f"{terms}."
    if found.sustained and (after := found.sustained.settled_after_ns) is not None:
        last = " and ".join(found.sustained.last_to_settle)
        settled = f"The run settles after {duration(after)}. The last to settle: {last}."
        yield "Settling", settled if after else "The run is steady from its start."


def _heaviest(found: Energy) -> Iterator[tuple[str, str]]:
    """Which sensor used most, and when it peaked. GPUs are compared only with GPUs."""
    charged = [sensor for sensor in found.sensors if sensor.charged and sensor.interval_j]
    rivals = [sensor for sensor in charged if sensor.boundary == "gpu"] or charged
    if not rivals:
        return
    most = max(rivals, key=lambda sensor: sensor.interval_j or 0)
    amounts = [sensor.interval_j or 0 for sensor in rivals]
    name = capitalized(_name(most))
    peak = ""
    if most.peak_ns is not None:
        after = most.peak_ns - found.start_ns
        moment = f"{duration(after)} into the counted interval" if after else "at the start"
        peak = f"peaked at {figure(most.peak_w, ' W')}, {moment}."
    if len(rivals) > 1:
        whose = "GPUs'" if most.boundary == "gpu" else "sensors'"
        share = percent(max(amounts), sum(amounts))
        sentences = [f"{name}, with {energy(most.interval_j)}: {share} of the {len(rivals)} {whose} energy."]
        if peak:
            sentences.append(f"It {peak}")
        if min(amounts) >= (1 - _ALIKE_SHARE) * max(amounts):
            sentences.append("The others used about as much.")
        yield "Used most", " ".join(sentences)
    elif peak:
        yield "Peak", f"{name} {peak}"


def _sensor_notes(sensor: Sensor, span: int) -> Iterator[str]:
    if not sensor.charged:
        yield "not counted"
    if sensor.boundary in ("gpu", "unknown"):
        yield from (f"the capture's GPU {device}" for device in sensor.devices if str(device) != sensor.id)
    if sensor.counter_j is not None:
        yield f"its counter says {energy(sensor.counter_j)} for the whole log"
    held = {"sw_power_cap": sensor.capped_ns or 0} | (sensor.throttle_ns or {})
    yield from (f"{reason} {percent(time, span)}" for reason, time in held.items() if time and reason != "gpu_idle")


def _sensors(found: Energy, unit: str | None) -> Listing:
    span = found.end_ns - found.start_ns
    # The whole log gets columns of its own only where it says something else.
    differs = any(energy(sensor.interval_j) != energy(sensor.energy_j) for sensor in found.sensors)
    rows = [
        [
            _name(sensor),
            *([energy(sensor.interval_j)] if differs else []),
            energy(sensor.energy_j),
            duration(sensor.duration_ns),
            figure(sensor.mean_w, " W"),
            figure(sensor.max_w, " W"),
            f"{sensor.samples:,}",
            ", ".join(_sensor_notes(sensor, span)),
        ]
        for sensor in found.sensors
    ]
    counted = f"during {plural(unit)}" if unit and found.active_j is not None else "in the interval"
    headers = [">energy", ">length", ">mean", ">peak"]
    if differs:
        headers = [f">{counted}", ">whole log", ">log length", ">log mean", ">log peak"]
    return Listing(["sensor", *headers, ">readings", "notes"], rows)


def _listings(found: Energy, unit: str | None) -> Iterator[Listing]:
    yield _sensors(found, unit).without_blank_columns(_BLANKS)
    if found.sustained and found.sustained.before and found.sustained.after:
        rows = [_stretch("before settling", found.sustained.before), _stretch("settled", found.sustained.after)]
        headers = ["", ">length", ">power", ">temperature", ">clock", ">goodput", ">per success"]
        yield Listing(headers, rows).without_blank_columns(_BLANKS)


def _stretch(name: str, stretch: Stretch) -> list[str]:
    return [
        name,
        duration(stretch.end_ns - stretch.start_ns),
        figure(stretch.mean_w, " W"),
        figure(stretch.temperature_c, " \N{DEGREE SIGN}C"),
        figure(stretch.clock_mhz, " MHz"),
        figure(stretch.goodput_per_s, "/s"),
        energy(stretch.per_success_j),
    ]


def thinned_readings(meter: Meter, low: int, high: int) -> tuple[Ints, Floats]:
    first, stop = np.searchsorted(meter.times, [low, high + 1])
    times, watts = (column[max(first - 1, 0) : stop + 1] for column in (meter.times, meter.watts))
    if len(times) <= _MOST_POINTS:
        return times, watts
    # The lowest and highest of each stretch keep spikes and dips in sight.
    heads = np.flatnonzero(run_heads(np.arange(len(times)) * (_MOST_POINTS // 2) // len(times)))
    extremes = [edge.reduceat(watts, heads) for edge in (np.minimum, np.maximum)]
    return np.repeat(times[heads], 2), np.column_stack(extremes).ravel()


def _power_chart(account: Account, found: Energy) -> Chart:
    margin = int(_MARGIN_SHARE * (account.end - account.start))
    scale, axis = charts.time_axis(max(abs(account.start), abs(account.end)))
    traces = []
    for meter, colour in zip(account.charged[:_MOST_LINES], itertools.cycle(charts.PALETTE)):
        times, watts = thinned_readings(meter, account.start - margin, account.end + margin)
        name = sensor_name(meter.sensor.id, meter.sensor.boundary)
        # A mean since the reading before is drawn level.
        shape = "vh" if meter.sensor.reading == "interval" else "linear"
        trace = charts.line(name, (times / scale).tolist(), np.round(watts, 2).tolist(), colour, shape=shape)
        traces.append(trace | {"mode": "lines+markers" if len(times) < _MOST_DOTS else "lines"})
    shapes = [charts.band(found.start_ns / scale, found.end_ns / scale, "range")]
    if found.sustained and found.sustained.settled_after_ns:
        shapes.append(charts.rule("x", (found.start_ns + found.sustained.settled_after_ns) / scale, "settled"))
    layout = {"xaxis": axis, "yaxis": {"ticksuffix": " W", "rangemode": "tozero"}, "shapes": shapes}
    caption = "Power over time. Energy is counted over the shaded interval."
    return Chart(caption, traces, layout | (charts.LEGEND if len(traces) > 1 else {}))


def section(account: Account | None, found: Energy | None, unit: str | None = "request") -> Section:
    if found is None:
        return Section("Energy", absent=_HOW_TO_RECORD)
    return Section(
        "Energy",
        f"The readings blur anything shorter than {duration(found.resolution_ns)}." if found.resolution_ns else "",
        lines=list(_lines(found, unit)),
        charts=[_power_chart(account, found)] if account and found.total_j is not None else [],
        listings=list(_listings(found, unit)),
    )


def power_document(summary: PowerSummary, account: Account | None) -> Document:
    found, served = summary.energy, summary.outcomes
    return Document(
        title=", ".join(dict.fromkeys(sensor.file for sensor in found.sensors)) if found else "Requests",
        command=summary.command,
        statements=[*statements(found), *outcomes.statements(served), *outcomes.token_statements(served)],
        sections=[section(account, found), *outcomes.sections(served)],
        cautions=[warning for warning in summary.warnings if warning.code in _CAUTIONS],
        warnings=[warning for warning in summary.warnings if warning.code not in _CAUTIONS],
    )
