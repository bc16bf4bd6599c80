"""Analyses many captures on a Dask cluster, each on a worker that has it."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.api.workers import DIED, Outcome, analyse_member
from tracekit.core.errors import UsageError
from tracekit.options.options import Options
from tracekit.read.listing import expand

_CONNECT_TIMEOUT_S = 10
# How often to look whether the workers that hold the remaining captures are still there.
_POLL_S = 1


class _File(NamedTuple):
    """Workers that list the same path with the same size and time are taken to share the file."""

    path: str
    size: int
    modified_ns: int


class _Task(NamedTuple):
    name: str
    holders: list[str]


def _list_files(patterns: Sequence[str]) -> dict[str, list[tuple[str, int, int]]]:
    """Runs on each worker."""
    return {
        pattern: [
            (path, (stat := Path(path).stat()).st_size, stat.st_mtime_ns) for path in expand([pattern], summaries=True)
        ]
        for pattern in patterns
    }


def on_cluster(patterns: Sequence[str], options: Options, scheduler: str) -> Iterator[Outcome]:
    """Each worker expands the patterns for itself, so captures may lie on a shared disk or on the workers' own."""
    absolute = [str(Path(pattern).absolute()) for pattern in patterns]
    with _connect(scheduler) as client:
        listings = client.run(_list_files, absolute, on_error="ignore")
        if not listings:
            raise UsageError(
                f"--scheduler: {scheduler} has no worker that can import tracekit. Install it there, and start one."
            )
        for pattern in absolute:
            if not any(listing[pattern] for listing in listings.values()):
                yield pattern, "No worker has such a capture."
        holders: dict[_File, list[str]] = {}
        for worker, listing in listings.items():
            for file in dict.fromkeys(_File(*file) for files in listing.values() for file in files):
                holders.setdefault(file, []).append(worker)
        files_at = Counter(file.path for file in holders)
        tasks = {}
        for file, workers in holders.items():
            # Never allow_other_workers: it lets any idle worker steal the task, whether or not it has the file.
            future = client.submit(analyse_member, file.path, options, workers=workers, pure=False)
            host = workers[0].rpartition("/")[2]
            tasks[future] = _Task(file.path if files_at[file.path] == 1 else f"{file.path} on {host}", workers)
        yield from _gather(client, tasks)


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


def _gather(client: Any, tasks: dict[Any, _Task]) -> Iterator[Outcome]:
    """Dask would wait for ever for a task whose workers have all gone, so those are given up."""
    from distributed import wait

    while tasks:
        with contextlib.suppress(TimeoutError):
            wait(list(tasks), timeout=_POLL_S, return_when="FIRST_COMPLETED")
        alive = client.nthreads().keys()
        for future, task in list(tasks.items()):
            if alive.isdisjoint(task.holders):
                yield tasks.pop(future).name, "No worker that has it is left. Restart the workers."
            elif future.status == "finished":
                yield tasks.pop(future).name, future.result()
            elif future.status in ("error", "cancelled"):
                yield tasks.pop(future).name, DIED
