"""Large inputs, made once and kept in the temporary folder."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import polars as pl

import tracekit
from benchmarks.measure import Unavailable
from tests.needs import CAPTURES, SHARED
from tests.sketch import Sketch
from tracekit.simulate.continuous import continuous_batcher
from tracekit.simulate.export import write_capture

FOLDER = Path(tempfile.gettempdir(), "tracekit-bench")
# The ids that tie a PyTorch trace's events together, which each copy needs its own of.
_TRACE_IDS = ("correlation", "External id", "Ev Idx", "Sequence number")
_IDS_PER_COPY = 10**6


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        partial = path.with_suffix(".part")
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)
        make(partial)
        partial.rename(path)
    return path


def tiled(source: Path | str, copies: int) -> Path:
    """A capture repeated along the time axis. A plain name is one of the real captures."""
    path = CAPTURES / f"{source}.sqlite.gz" if isinstance(source, str) else source
    if not path.exists():
        raise Unavailable("set TRACEKIT_TEST_DATA")
    command = [sys.executable, SHARED / "tools" / "tile-capture", path]
    name = f"{path.name.split('.')[0]}-x{copies}.sqlite"
    return cached(name, lambda out: subprocess.run([*command, out, str(copies)], check=True))


def batcher(list_ids: bool) -> Path:
    """A simulated token server with 256 requests open at all times."""

    def make(out: Path) -> None:
        write_capture(continuous_batcher(2000, 256, kernels=48, list_ids=list_ids), out)

    return tiled(cached("batcher-ids.sqlite" if list_ids else "batcher.sqlite", make), 20)


def distinct_names() -> Path:
    """The benchmark capture with its 3.6 million inner ranges each named apart, as PyTorch's operators are."""

    def make(out: Path) -> None:
        shutil.copyfile(tiled("trtexec-vgg16", 100), out)
        with closing(sqlite3.connect(out)) as database, database:
            database.execute(
                "UPDATE NVTX_EVENTS SET text = 'aten::layer, op_id = ' || rowid, textId = NULL WHERE "
                "end IS NOT NULL AND "
                "coalesce(text, (SELECT value FROM StringIds WHERE id = textId)) != 'ExecutionContext::enqueue'"
            )

    return cached("distinct-names.sqlite", make)


def power_day() -> Path:
    """A simulated day of 100 ms readings from 8 GPUs, as nvidia-smi writes them."""

    def make(out: Path) -> None:
        row = pl.int_range(8 * 864_000)
        stamp = (
            pl.datetime(2026, 1, 1, time_unit="ms") + pl.duration(milliseconds=row // 8 * 100 + row % 8)
        ).dt.strftime("%Y/%m/%d %H:%M:%S%.3f")
        line = pl.format(
            "{}, {}, {}.{} W, {}, {} MHz",
            stamp,
            row % 8,
            300 + row.hash(1) % 100,
            10 + row.hash(2) % 90,
            60 + row.hash(3) % 3,
            1980,
        )
        header = "timestamp, index, power.draw [W], temperature.gpu, clocks.current.sm [MHz]"
        pl.select(line.alias(header)).write_csv(out, quote_style="never")

    return cached("power-day.csv", make)


def ranks(count: int) -> Path:
    def make(out: Path) -> None:
        out.mkdir()
        for rank in range(count):
            shutil.copyfile(tiled("nccl-ddp-dali", 1), out / f"rank{rank}.sqlite")

    return cached(f"ranks-{count}", make)


def pytorch_trace(copies: int) -> Path:
    """A real trace of ResNet under DDP, repeated along the time axis, alone in its folder."""
    source = SHARED / "data" / "kineto" / "resnet-ddp.pt.trace.json.gz"
    if not source.exists():
        raise Unavailable("set TRACEKIT_TEST_DATA")

    def make(out: Path) -> None:
        trace = json.loads(gzip.decompress(source.read_bytes()))
        events = trace.pop("traceEvents")
        timed = [event for event in events if event["ph"] in ("X", "s", "f") and event["cat"] != "Trace"]
        once = [event for event in events if event["ph"] == "M"]
        steps = [
            event for event in timed if event["cat"] == "user_annotation" and event["name"].startswith("ProfilerStep")
        ]
        period_us = (
            round(max(event["ts"] + event.get("dur", 0) for event in timed) - min(event["ts"] for event in timed)) + 1
        )
        out.mkdir()
        with (out / "rank0.pt.trace.json").open("w") as file:
            file.write(json.dumps(trace | {"traceEvents": once}).removesuffix("]}"))
            for _ in range(copies):
                file.write(",\n" + json.dumps(timed)[1:-1])
                _advance(timed, period_us, len(steps))
            file.write("]}")

    return cached(f"resnet-ddp-x{copies}", make) / "rank0.pt.trace.json"


def _advance(events: list[dict], microseconds: int, steps: int) -> None:
    """Turns a PyTorch trace's events into those of the next copy."""
    for event in events:
        event["ts"] = round(event["ts"] + microseconds, 3)
        if event["name"].startswith("ProfilerStep#"):
            event["name"] = f"ProfilerStep#{int(event['name'].partition('#')[2]) + steps}"
        if "id" in event:
            event["id"] += _IDS_PER_COPY
        for key in event.get("args", {}).keys() & _TRACE_IDS:
            event["args"][key] += _IDS_PER_COPY


def nested(depth: int) -> Path:
    """A simulated recursion: 50 steps of ranges within ranges, each of which launches a kernel as it unwinds."""

    def make(out: Path) -> None:
        sketch, level_ns = Sketch(), 10_000
        step_ns = (2 * depth + 4) * level_ns
        for step in range(50):
            start, end = step * step_ns, (step + 1) * step_ns - level_ns
            sketch.range(f"step {step}", start, end)
            for level in range(1, depth + 1):
                closes = end - level * level_ns
                sketch.range("descend", start + level * level_ns, closes)
                sketch.kernel(closes - 5000, closes - 3000, closes + 2000)
        write_capture(sketch.recording, out)

    return cached(f"nested-{depth}.sqlite", make)


def summaries(count: int) -> Path:
    """Copies of one real run's summary. A history with no change is the slowest to search."""

    def make(out: Path) -> None:
        out.mkdir()
        text = tracekit.analyze(tiled("nccl-ddp-dali", 1)).to_json()
        for number in range(count):
            (out / f"{number}.json").write_text(text)

    return cached(f"summaries-{count}", make)


def row_count(capture: Path) -> int:
    with closing(sqlite3.connect(capture)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return sum(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)
