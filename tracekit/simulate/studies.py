"""Three simulated studies with their files: batch size, power cap, and CPU against GPU."""

import gzip
from collections.abc import Iterator

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.export import capture_bytes
from tracekit.simulate.logs import long_run, meter_log, request_log
from tracekit.simulate.machine import MS, Machine, Steps
from tracekit.simulate.orchid import BATCH_SIZE, orchid
from tracekit.simulate.recording import Recording
from tracekit.simulate.thread import Thread

Files = dict[str, bytes]
_OBJECTIVE = '[objective]\ndeadline = "35ms"\ngoodput = "580/s"\n'
# The whole system's watts by batch size, and its watts and goodput by power cap.
_BATCH_WATTS = {4: 415, 8: 430, 12: 420, 16: 412}
_CAPS = {150: (290, 470), 200: (380, 590), 250: (430, 610), 300: (470, 612)}
_SIZES = (256, 512, 1024, 2048, 4096)
_USUAL_SIZE = 1024


def study_files() -> Files:
    """The content of every file of the three studies, by its path."""
    return dict(file for study in (_batch, _power_cap, _size) for file in study())


def _packed(name: str, content: bytes) -> tuple[str, bytes]:
    return f"data/{name}.gz", gzip.compress(content, 3, mtime=0)


def _sources(name: str, **contents: bytes) -> tuple[str, list[tuple[str, bytes]]]:
    """The lines of TOML that name a run's files, and the files."""
    suffixes = {"capture": "sqlite", "power": "power.csv", "request_log": "requests.csv"}
    files = {key: _packed(f"{name}.{suffixes[key]}", content) for key, content in contents.items()}
    return "".join(f'{key} = "{path}"\n' for key, (path, _) in files.items()), list(files.values())


def _captured(recording: Recording, watts: float) -> Files:
    seconds = max(made.end or 0 for made in recording.ranges) // (1000 * MS) + 2
    return {"capture": capture_bytes(recording), "power": meter_log(seconds, watts)}


def _logged(logs: tuple[bytes, bytes]) -> Files:
    return {"power": logs[0], "request_log": logs[1]}


def _trials() -> dict[str, Files]:
    return {
        "soak": _logged(long_run(2.1, {0: 610}, 430)),
        "device_loss": {"request_log": long_run(1.5, {0: 610}, 430, outage=(8, 82))[1]},
        "fallback": {"request_log": long_run(0.2, {0: 110}, 235)[1]},
    }


def _batch() -> Iterator[tuple[str, bytes]]:
    text = f'name = "Orchid: which batch size?"\nsimulated = true\nchoose = "smallest"\n\n{_OBJECTIVE}'
    text += 'quality = 0.99\nfallback_share = "15%"\n\n[options]\nhourly_cost = 1.95\n'
    for size, watts in _BATCH_WATTS.items():
        recording = orchid(100, batch_size=size, faults=False)
        lines, files = _sources(f"batch-{size}", **_captured(recording, watts), request_log=request_log(recording))
        text += f"\n[[run]]\nparameters = {{ batch_size = {size} }}\nquality = 0.995\n{lines}"
        yield from files
        for trial, logs in _trials().items() if size == BATCH_SIZE else ():
            lines, files = _sources(trial, **logs)
            text += f"[run.{trial}]\n{lines}"
            yield from files
    yield "batch.toml", text.encode()


def _power_cap() -> Iterator[tuple[str, bytes]]:
    text = f'name = "Orchid: which power cap?"\nsimulated = true\n\n{_OBJECTIVE}\n[options]\nhourly_cost = 1.95\n'
    for cap, (watts, goodput) in _CAPS.items():
        lines, files = _sources(f"cap-{cap}", **_logged(long_run(0.1, {0: goodput}, watts)))
        text += f"\n[[run]]\nparameters = {{ power_cap_w = {cap} }}\n{lines}"
        yield from files
    yield "power-cap.toml", text.encode()


def _size() -> Iterator[tuple[str, bytes]]:
    text = 'name = "A matrix product: CPU or GPU?"\nsimulated = true\ncompute = "multiply"\n'
    for size in _SIZES:
        for path, watts in (("cpu", 235), ("gpu", 330)):
            machine = Machine()
            recording = machine.run(_products(machine, size / _USUAL_SIZE, path))
            lines, files = _sources(f"{path}-{size}", **_captured(recording, watts))
            text += f'\n[[run]]\npath = "{path}"\nparameters = {{ rows = {size} }}\n{lines}'
            yield from files
    yield "size.toml", text.encode()


def _products(machine: Machine, scale: float, path: str) -> Steps:
    """Computing grows with the cube of the size, and whatever touches the data once grows with its square."""
    thread = Thread(machine)
    stream = machine.stream() if path == "gpu" else None

    def time(milliseconds: float, power: int = 2) -> int:
        return round(milliseconds * MS * scale**power)

    for number in range(12):
        with thread.request(number):
            yield from thread.work(time(1.5))
            if stream is None:
                with thread.range("multiply"):
                    yield from thread.work(time(27.6, 3))
                continue
            with thread.range("pack"):
                yield from thread.work(time(5.2))
            yield from thread.copy(stream, Kind.TRANSFER_IN, round(96e6 * scale**2), time(8.1), staging_ns=time(5.4))
            yield from thread.kernel(stream, "multiply", time(4.0, 3))
            yield from thread.copy(stream, Kind.TRANSFER_OUT, round(48e6 * scale**2), time(4.2), staging_ns=time(2.9))
