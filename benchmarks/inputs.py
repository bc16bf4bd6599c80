"""Large inputs, made once and kept in the temporary folder."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import polars as pl

from tests.needs import CAPTURES, SHARED
from tracekit.simulate.continuous import continuous_batcher
from tracekit.simulate.export import write_capture

FOLDER = Path(tempfile.gettempdir(), "tracekit-bench")


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        partial = path.with_suffix(".part")
        partial.unlink(missing_ok=True)
        make(partial)
        partial.rename(path)
    return path


def tiled(source: Path | str, copies: int) -> Path:
    """A capture repeated along the time axis. A plain name is one of the real captures."""
    path = CAPTURES / f"{source}.sqlite.gz" if isinstance(source, str) else source
    if not path.exists():
        raise SystemExit("The benchmark needs the real captures: set TRACEKIT_TEST_DATA.")
    command = [sys.executable, SHARED / "tools" / "tile-capture", path]
    name = f"{path.name.split('.')[0]}-x{copies}.sqlite"
    return cached(name, lambda out: subprocess.run([*command, out, str(copies)], check=True))


def batcher(list_ids: bool) -> Path:
    """A simulated token server with 256 requests open at all times."""

    def make(out: Path) -> None:
        write_capture(continuous_batcher(2000, 256, kernels=48, list_ids=list_ids), out)

    return tiled(cached(f"batcher{'-ids' * list_ids}.sqlite", make), 20)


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


def row_count(capture: Path) -> int:
    with closing(sqlite3.connect(capture)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return sum(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)
