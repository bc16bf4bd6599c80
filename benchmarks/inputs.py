"""Large inputs, made once and kept in the temporary folder."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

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
