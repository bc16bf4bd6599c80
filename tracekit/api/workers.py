"""Analyses many captures, each in a process of its own or on the Dask worker that has it. Only summaries travel."""

import contextlib
import multiprocessing
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import msgspec

from tracekit.api.report import analyze_file
from tracekit.core.errors import TracekitError, UsageError
from tracekit.options.options import Options
from tracekit.read.listing import expand
from tracekit.schema.summary import Summary
from tracekit.write.files import json_bytes

# A capture's name, then its summary as JSON or what went wrong as text.
Outcome = tuple[str, bytes | str]

_DIED = "The process that analysed it died, most likely for lack of memory. Try it alone, or with --jobs 1."
_CONNECT_TIMEOUT_S = 10


def summarize_file(path: str, options: Options) -> bytes | str:
    try:
        return json_bytes(analyze_file(Path(path), options).summary)
    except TracekitError as error:
        return str(error).removeprefix(f"{path}: ")
    except Exception as error:
        return f"tracekit failed on it ({error!r}). Run `tracekit report` on this capture, and report the traceback."


def on_this_machine(patterns: Sequence[str], options: Options, jobs: int | None) -> Iterator[Outcome]:
    yield from ((pattern, "No such capture. Check the path.") for pattern in patterns if not expand([pattern]))
    left, workers = expand(patterns), jobs or os.cpu_count() or 1
    while left:
        # Forking a process that has polars' threads can deadlock.
        with ProcessPoolExecutor(min(workers, len(left)), multiprocessing.get_context("spawn")) as pool:
            futures = {pool.submit(summarize_file, path, options): path for path in left}
            try:
                for future in as_completed(futures):
                    if not isinstance(future.exception(), BrokenProcessPool):
                        left.remove(futures[future])
                        yield futures[future], future.result()
            finally:
                pool.shutdown(cancel_futures=True)
        # One death breaks the whole pool. Going on one at a time shows which capture causes it.
        if left and workers == 1:
            yield left.pop(0), _DIED
        workers = 1


def _stat_all(patterns: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
    return {
        pattern: [(path, (stat := Path(path).stat()).st_size, stat.st_mtime_ns) for path in expand([pattern])]
        for pattern in patterns
    }


def on_cluster(patterns: Sequence[str], options: Options, scheduler: str) -> Iterator[Outcome]:
    """Each worker expands the patterns for itself, so captures may lie on a shared disk or on the workers' own."""
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask. Install tracekit's extra: pip install '.[cluster]'") from None
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--scheduler: cannot reach {scheduler} ({error}). Check the address, such as tcp://HOST:8786."
        ) from None
    with client:
        absolute = [str(Path(pattern).absolute()) for pattern in patterns]
        seen = client.run(_stat_all, absolute, on_error="ignore")
        if not seen:
            raise UsageError(
                f"--scheduler: {scheduler} has no worker that can import tracekit. Install it "
                "there, and start a worker."
            )
        holders: dict[tuple[str, int, int], list[str]] = {}
        for worker, listing in seen.items():
            for file in {file: None for files in listing.values() for file in files}:
                holders.setdefault(file, []).append(worker)
        yield from (
            (pattern, "No worker has such a capture.")
            for pattern in absolute
            if not any(listing[pattern] for listing in seen.values())
        )
        paths, futures = [path for path, _, _ in holders], {}
        for (path, _, _), workers in holders.items():
            # If its holders die, another worker reports the file missing, which beats waiting for ever.
            future = client.submit(
                summarize_file, path, options, workers=workers, allow_other_workers=paths.count(path) == 1, pure=False
            )
            futures[future] = path if paths.count(path) == 1 else f"{path} on {workers[0]}"
        yield from _gather(client, futures, distributed.wait)


def _gather(client: Any, futures: dict[Any, str], wait: Callable[..., object]) -> Iterator[Outcome]:
    while futures:
        with contextlib.suppress(TimeoutError):
            wait(list(futures), timeout=_CONNECT_TIMEOUT_S, return_when="FIRST_COMPLETED")
        finished = [future for future in futures if future.done()]
        if not finished and not any(client.processing().values()):
            yield from ((name, "No worker that has it is left. Restart the workers.") for name in futures.values())
            return
        for future in finished:
            name = futures.pop(future)
            yield name, future.result() if future.status in ("finished", "lost") else _DIED


def collect(outcomes: Iterable[Outcome], report: Callable[[str], None]) -> tuple[dict[str, Summary], dict[str, str]]:
    """Summaries and failures by name, without the folder that all share, and with numbers in their natural order."""
    done = {}
    for name, outcome in outcomes:
        done[name] = outcome
        report(f"Analysed {len(done):,} captures")
    shared = os.path.commonpath([Path(name).absolute().parent for name in done] or [Path()]) + os.sep
    ordered = sorted(done, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    named = {str(Path(name).absolute()).removeprefix(shared): done[name] for name in ordered}
    summaries = {name: msgspec.json.decode(one, type=Summary) for name, one in named.items() if isinstance(one, bytes)}
    return summaries, {name: one for name, one in named.items() if isinstance(one, str)}
