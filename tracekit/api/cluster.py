"""Analyses many captures on a Dask cluster, each on a worker that has it."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.api.workers import DIED, Outcome, analyse_member
from tracekit.core.errors import UsageError
from tracekit.options.options import Options
from tracekit.read.listing import expand

_CONNECT_TIMEOUT_S = 10
# Dask restarts a worker that died within a few seconds, under a new address.
_RESTART_TIMEOUT_S = 15
# How often to look whether the workers that hold the remaining captures are there.
_POLL_S = 1


class _File(NamedTuple):
    """Workers that list the same path with the same size and time are taken to share the file."""

    path: str
    size: int
    modified_ns: int


# For each worker's address: the files that it has for each pattern.
Listings = Mapping[str, Mapping[str, Sequence[tuple[str, int, int]]]]


def _list_files(patterns: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
    """Runs on each worker."""
    return {
        pattern: [
            (path, (stat := Path(path).stat()).st_size, stat.st_mtime_ns) for path in expand([pattern], summaries=True)
        ]
        for pattern in patterns
    }


def _holders(listings: Listings) -> dict[_File, list[str]]:
    holders: dict[_File, list[str]] = {}
    for worker, listing in listings.items():
        for file in dict.fromkeys(_File(*file) for files in listing.values() for file in files):
            holders.setdefault(file, []).append(worker)
    return holders


def on_cluster(patterns: Sequence[str], options: Options, scheduler: str) -> Iterator[Outcome]:
    """Each worker expands the patterns for itself, so captures may lie on a shared disk or on the workers' own."""
    absolute = [str(Path(pattern).absolute()) for pattern in patterns]
    with _connect(scheduler) as client:
        listings: Listings = client.run(_list_files, absolute, on_error="ignore")
        if not listings:
            raise UsageError(
                f"--scheduler: {scheduler} has no worker that can import tracekit. Install it there, and start one."
            )
        for pattern in absolute:
            if not any(listing[pattern] for listing in listings.values()):
                yield pattern, "No worker has such a capture."
        holders = _holders(listings)
        files_at = Counter(file.path for file in holders)
        for file, outcome in _analyse_all(client, holders, options):
            worker = holders[file][0].rpartition("/")[2]
            yield file.path if files_at[file.path] == 1 else f"{file.path} on {worker}", outcome


def _connect(scheduler: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask. Install tracekit's extra: pip install '.[cluster]'") from None
    try:
        return distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--scheduler: cannot reach {scheduler} ({error}). Check the address, such as tcp://HOST:8786."
        ) from None


def _analyse_all(
    client: Any, holders: Mapping[_File, list[str]], options: Options
) -> Iterator[tuple[_File, bytes | str]]:
    orphans = []
    for file, outcome in _gather(client, holders, options):
        if outcome is None:
            orphans.append(file)
        else:
            yield file, outcome
    # Restarted workers get these one at a time, so that a capture that kills its worker costs no other.
    deadline = time.monotonic() + _RESTART_TIMEOUT_S
    for file in orphans:
        if workers := _await_holders(client, file, deadline):
            ((_, outcome),) = _gather(client, {file: workers}, options)
            deadline = time.monotonic() + _RESTART_TIMEOUT_S
            yield file, outcome or DIED
        else:
            yield file, "No worker that has it is left. Restart the workers."


def _await_holders(client: Any, file: _File, deadline: float) -> list[str]:
    while True:
        workers = _holders(client.run(_list_files, [file.path], on_error="ignore")).get(file, [])
        if workers or time.monotonic() > deadline:
            return workers
        time.sleep(_POLL_S)


def _gather(
    client: Any, holders: Mapping[_File, list[str]], options: Options
) -> Iterator[tuple[_File, bytes | str | None]]:
    """Gives None for a file whose workers have all gone, for which Dask would wait for ever."""
    from distributed import wait

    # Never allow_other_workers: it lets any idle worker steal the task, whether or not it has the file.
    pending = {
        client.submit(analyse_member, file.path, options, workers=workers, pure=False): file
        for file, workers in holders.items()
    }
    while pending:
        with contextlib.suppress(TimeoutError):
            wait(list(pending), timeout=_POLL_S, return_when="FIRST_COMPLETED")
        alive = client.nthreads().keys()
        for future, file in list(pending.items()):
            if alive.isdisjoint(holders[file]):
                yield pending.pop(future), None
            elif future.status == "finished":
                yield pending.pop(future), future.result()
            elif future.status in ("error", "cancelled"):
                yield pending.pop(future), DIED
