"""Analyses many captures, each in a process of its own. Only a summary and a small table come back from each."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import msgspec

from tracekit.analysis.kernels.collectives import rank_tables
from tracekit.api.report import analyze_file, load_summary
from tracekit.core.errors import InputError, TracekitError
from tracekit.options.options import Options
from tracekit.read.listing import expand, is_summary_file
from tracekit.schema.collectives import Analysed
from tracekit.schema.summary import Summary
from tracekit.write.files import json_bytes

# A file's path, then what was found in it as JSON, or what went wrong as text.
Outcome = tuple[str, bytes | str]

DIED = "The process that analysed it died, most likely for lack of memory. Try it alone, or with --jobs 1."


def analyse_member(path: str, options: Options) -> bytes | str:
    try:
        return json_bytes(_analyse(Path(path), options))
    except TracekitError as error:
        return str(error).removeprefix(f"{path}: ").replace(path, Path(path).name)
    except Exception as error:
        problem = type(error).__name__
        return f"tracekit failed on it ({problem}). Run `tracekit report` on this capture, and report the traceback."


def _analyse(path: Path, options: Options) -> Analysed:
    if is_summary_file(path):
        if not isinstance(summary := load_summary(path), Summary):
            raise InputError("This summarises logs with no capture, so it has no time on a GPU to compare.")
        return Analysed(summary, [])
    result = analyze_file(path, options)
    alignment = result._analysis.alignment
    info = alignment.activity.trace.info
    return Analysed(result.summary, list(rank_tables(alignment)), info.rank, info.world_size)


def decode_member(outcome: bytes) -> Analysed:
    return msgspec.json.decode(outcome, type=Analysed)


def on_this_machine(patterns: Sequence[str], options: Options, jobs: int | None) -> Iterator[Outcome]:
    for pattern in patterns:
        if not expand([pattern], summaries=True):
            yield pattern, "There is no capture or summary here. Check the path."
    captures = []
    for path in expand(patterns, summaries=True):
        if is_summary_file(Path(path)):
            yield path, analyse_member(path, options)
        else:
            captures.append(path)
    workers = jobs or os.cpu_count() or 1
    while captures:
        for path, outcome in _in_pool(captures.copy(), options, workers):
            captures.remove(path)
            yield path, outcome
        # One death breaks the whole pool. Going on one at a time shows which capture causes it.
        if captures and workers == 1:
            yield captures.pop(0), DIED
        workers = 1


def _in_pool(paths: Sequence[str], options: Options, workers: int) -> Iterator[Outcome]:
    """Leaves out the captures that were not done when a worker died."""
    others = set(multiprocessing.active_children())
    # Forking a process that has polars' threads can deadlock.
    with ProcessPoolExecutor(min(workers, len(paths)), multiprocessing.get_context("spawn")) as pool:
        try:
            futures = {}
            with _holding_interrupts(), contextlib.suppress(BrokenProcessPool):
                for path in paths:
                    futures[pool.submit(analyse_member, path, options)] = path
            for future in as_completed(futures):
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield futures[future], future.result()
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextlib.contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Ctrl-C reaches every process of the terminal, and a worker that is still importing would print a traceback.

    Workers that start in here never see it, and the parent, which gets it on leaving, stops them.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
