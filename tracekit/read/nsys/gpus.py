"""The GPUs of a capture, told apart by what they are and not by what each process calls them."""

import itertools
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from tracekit.core.arrays import Ints, run_heads, take
from tracekit.core.columns import is_null, null_of
from tracekit.core.lookup import PairLookup
from tracekit.read.nsys.source import I32, whole_number
from tracekit.read.sqlite.database import Database
from tracekit.trace.tables import Columns

# Our column: (in TARGET_INFO_GPU, in the older TARGET_INFO_CUDA_GPU).
_GPU_COLUMNS = {
    "device": ("id", "deviceId"),
    "name": ("name", "name"),
    "uuid": ("uuid", "uuid"),
    "bus_id": ("busLocation", "pciBusId"),
    "copy_engines": ("asyncEngines", "numMemcpyEngines"),
    "sm_count": ("smCount", "numMultiprocessors"),
    "memory_bytes": ("totalMemory", "globalMemorySize"),
    "memory_bytes_per_s": ("memoryBandwidth", "globalMemoryBandwidth"),
    "clock_hz": ("clockRate", "coreClockRate"),
    "compute_major": ("computeMajor", "computeCapabilityMajor"),
    "compute_minor": ("computeMinor", "computeCapabilityMinor"),
    "warps_per_sm": ("maxWarpsPerSm", "maxWarpsPerMultiprocessor"),
    "blocks_per_sm": ("maxBlocksPerSm", "maxBlocksPerMultiprocessor"),
    "registers_per_sm": ("maxRegistersPerSm", "maxRegistersPerMultiprocessor"),
    "shared_bytes_per_sm": ("maxShmemPerSm", "maxSharedMemoryPerMultiprocessor"),
}
_TEXTS = ("name", "uuid", "bus_id")
# The older table counts these in MiB, kB/s and kHz.
_OLD_UNITS = {"memory_bytes": 2**20, "memory_bytes_per_s": 1000, "clock_hz": 1000}
# Larger values are garbage, and would overflow later.
_MOST_COUNT = 2**31 - 1
_MOST_AMOUNT = 2**50


class _Gpu(NamedTuple):
    """What a process ran on: a board by nsys's id for it, and under MIG a slice of that board."""

    board: int
    slice_uuid: str = ""
    slice_sm_count: int = 0


class Gpus:
    """Gives each GPU one id in the trace.

    Algorithm: an event's `deviceId` is its process's CUDA ordinal, which TARGET_INFO_CUDA_DEVICE maps to a board. If
    a process uses an id that is not among its ordinals, its ids are boards already. The events' ids are kept where
    all processes mean the same by them, since users know them. Otherwise, as when each rank sees its own GPU as 0,
    the boards' ids are used.
    """

    def __init__(self, database: Database, pid: Ints, device: Ints) -> None:
        """`pid` and `device` are those of every operation."""
        self._boards = _read_boards(database)
        # By process and the id in its events. The ids in `_doubtful` would name another GPU if they were ordinals.
        self._gpu: dict[tuple[int, int], _Gpu] = {}
        self._doubtful: set[_Gpu] = set()
        ordinals = self._read_ordinals(database)
        for process, ids in _ids_in_use(pid, device).items():
            own = ordinals[process]
            are_ordinals = ids <= own.keys()
            by_board = {gpu.board: gpu for gpu in own.values()}
            for number in ids:
                gpu = self._gpu[process, number] = own[number] if are_ordinals else by_board.get(number, _Gpu(number))
                if own.get(number, gpu) != gpu:
                    self._doubtful.add(gpu)
        self._id = self._choose_ids()

    def _read_ordinals(self, database: Database) -> dict[int, dict[int, _Gpu]]:
        ordinals: dict[int, dict[int, _Gpu]] = defaultdict(dict)
        for row in database.rows("TARGET_INFO_CUDA_DEVICE", "pid", "cudaId", "gpuId", "uuid", "numMultiprocessors"):
            pid, ordinal, board, sm_count = (
                _count(row[name]) for name in ("pid", "cudaId", "gpuId", "numMultiprocessors")
            )
            if pid is None or ordinal is None or board is None:
                continue
            whole_board = self._boards.get(board, {}).get("sm_count") or 0
            is_slice = sm_count and sm_count < whole_board
            ordinals[pid][ordinal] = _Gpu(board, str(row["uuid"]), sm_count or 0) if is_slice else _Gpu(board)
        return ordinals

    def _choose_ids(self) -> dict[_Gpu, int]:
        meanings = {(gpu, number) for (_, number), gpu in self._gpu.items()}
        ids = dict(meanings)
        if not len(meanings) == len(ids) == len(set(ids.values())):
            ids = {}
        in_use = sorted({gpu for gpu, _ in meanings})
        unused = [_Gpu(board) for board in sorted(self._boards.keys() - {gpu.board for gpu in in_use})]
        # Each of the rest has its board's id if that is free, and otherwise the least free one.
        for gpu in in_use + unused:
            if gpu not in ids and gpu.board not in ids.values():
                ids[gpu] = gpu.board
        free = (number for number in itertools.count() if number not in ids.values())
        for gpu in in_use + unused:
            if gpu not in ids:
                ids[gpu] = next(free)
        return ids

    def id_of_board(self, board: int) -> int:
        return min((number for gpu, number in self._id.items() if gpu.board == board), default=board)

    def renumber(self, events: Columns) -> Columns:
        """Changes the `device` column from each process's ids to the trace's."""
        changes = {key: self._id[gpu] for key, gpu in self._gpu.items() if self._id[gpu] != key[1]}
        if changes:
            changed = _look_up(changes, events)
            events["device"] = np.where(is_null(changed), events["device"], changed)
        return events

    def limit_to_slices(self, operations: Columns) -> None:
        """Gives operations on a MIG slice its multiprocessors, unless a green context gave them fewer."""
        slices = {key: gpu.slice_sm_count for key, gpu in self._gpu.items() if gpu.slice_sm_count}
        if slices:
            known = operations["sm_count"]
            operations["sm_count"] = np.where(is_null(known), _look_up(slices, operations), known)

    def columns(self) -> Columns:
        rows = [
            self._boards[gpu.board] | {"device": number, "ambiguous": gpu in self._doubtful, "vendor": "nvidia"}
            for gpu, number in self._id.items()
            if gpu.board in self._boards
        ]
        return {name: [row[name] for row in rows] for name in (*_GPU_COLUMNS, "ambiguous", "vendor", "link")}


def _ids_in_use(pid: Ints, device: Ints) -> dict[int, set[int]]:
    heads = np.flatnonzero(run_heads(pid, device) & (device >= 0))
    firsts = heads[
        np.unique(PairLookup(pid[heads], device[heads]).keys(pid[heads], device[heads]), return_index=True)[1]
    ]
    ids = defaultdict(set)
    for process, number in zip(pid[firsts].tolist(), device[firsts].tolist(), strict=True):
        ids[process].add(number)
    return ids


def _look_up(values: dict[tuple[int, int], int], events: Columns) -> Ints:
    """The value for each event's process and device, or null."""
    pids, devices = np.array(list(values)).T
    rows = PairLookup(pids, devices).find(events["pid"], events["device"])
    return take(np.array(list(values.values()), I32), rows, null_of(I32))


def _read_boards(database: Database) -> dict[int, dict[str, Any]]:
    old = not database.count("TARGET_INFO_GPU")
    theirs = {ours: names[old] for ours, names in _GPU_COLUMNS.items()}
    boards = {}
    for raw in database.rows("TARGET_INFO_CUDA_GPU" if old else "TARGET_INFO_GPU", *theirs.values(), "isDiscrete"):
        board = {ours: _fact(ours, raw[name], old) for ours, name in theirs.items()}
        board["link"] = "integrated" if raw["isDiscrete"] == 0 else None
        # Windows lists every display adapter, and those of other makers have no multiprocessors.
        if board["device"] is not None and whole_number(raw[theirs["sm_count"]]) != 0:
            boards[board["device"]] = board
    return boards


def _fact(column: str, raw: object, old: bool) -> Any:
    if column in _TEXTS:
        return raw if isinstance(raw, str) and raw else None
    if column not in _OLD_UNITS:
        return _count(raw) if column in ("device", "compute_minor") else _count(raw) or None
    amount = (whole_number(raw) or 0) * (_OLD_UNITS[column] if old else 1)
    return amount if 0 < amount < _MOST_AMOUNT else None


def _count(raw: object) -> int | None:
    number = whole_number(raw)
    return number if number is not None and 0 <= number <= _MOST_COUNT else None
