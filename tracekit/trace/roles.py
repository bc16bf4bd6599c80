"""What a host event is, as far as its name tells. CUDA's runtime, its driver and HIP count alike."""

import re
from collections.abc import Sequence

import numpy as np

from tracekit.core.arrays import Ints, Mask
from tracekit.schema.vocabulary import Labelled


class Role(Labelled):
    OTHER = 0
    LAUNCH = 1
    ASYNC_MEMORY = 2
    BLOCKING_COPY = 3
    BLOCKING_MEMSET = 4
    # Set from the copy's memory, whatever the call's name.
    PAGEABLE_COPY = 5
    DEVICE_SYNC = 6
    STREAM_SYNC = 7
    EVENT_SYNC = 8
    STREAM_WAIT = 9
    EVENT_RECORD = 10
    FREE = 11
    ALLOCATION = 12
    MODULE_LOAD = 13
    # Puts a host function into a stream.
    HOST_CALLBACK = 14


class Category(Labelled):
    """Who made a range: the program itself, a PyTorch operator, or the call of an `nn.Module`."""

    ANNOTATION = 0
    OPERATOR = 1
    MODULE = 2


_NAMES = {
    Role.LAUNCH: r"(Ext|Hcc)?(Module)?Launch(Cooperative|Multi)?Kernel\w*|GraphLaunch",
    Role.ASYNC_MEMORY: r"Mem(cpy|set)\w*Async",
    Role.BLOCKING_COPY: r"Memcpy\w*",
    Role.BLOCKING_MEMSET: r"Memset\w*",
    Role.DEVICE_SYNC: r"(Device|Ctx|Thread)Synchronize",
    Role.STREAM_SYNC: r"StreamSynchronize",
    Role.EVENT_SYNC: r"EventSynchronize",
    Role.STREAM_WAIT: r"StreamWaitEvent",
    Role.EVENT_RECORD: r"EventRecord\w*",
    Role.FREE: r"(Mem|Host)?Free(Host|Array)?",
    Role.ALLOCATION: (
        r"(Ext|Host)?Malloc\w*|(Mem)?(Host)?(Alloc|Register|Unregister)\w*|(Mem)?FreeAsync|Mem(Create|Map|"
        r"Unmap|Release|SetAccess)"
    ),
    Role.MODULE_LOAD: r"(Module|Library)Load\w*|Link\w+|GraphInstantiate\w*|Init",
    Role.HOST_CALLBACK: r"LaunchHostFunc\w*|StreamAddCallback",
}
# Versions and per-thread-stream variants, as in cudaMemcpyAsync_ptsz_v7000.
API_SUFFIXES = r"(_v\d+|_ptsz|_ptds|_spt)+$"
# The first that matches is the cause.
OVERHEAD_CAUSES = {
    "flush": r"flush",
    "module_load": r"(module|function) loading|JIT|compiler",
    "command_buffer_full": r"command buffer full",
    "profiler": r"",
}

LAUNCHING = (Role.LAUNCH, Role.ASYNC_MEMORY, Role.BLOCKING_COPY, Role.BLOCKING_MEMSET, Role.PAGEABLE_COPY)
SYNCHRONIZING = (Role.DEVICE_SYNC, Role.STREAM_SYNC, Role.EVENT_SYNC)
BLOCKING = (*SYNCHRONIZING, Role.BLOCKING_COPY, Role.BLOCKING_MEMSET)
ALLOCATING = (Role.ALLOCATION, Role.FREE)


def roles_of(names: Sequence[str]) -> Ints:
    def role_of(name: str) -> Role:
        return next(
            (role for role, rest in _NAMES.items() if re.fullmatch(f"(?:cu|cuda|hip)(?:{rest})", name)), Role.OTHER
        )

    return np.array([role_of(name) for name in names], np.int8)


def overhead_cause(name: str) -> str:
    # Library loads are named after the file, which may hold any word.
    name = name.partition("(")[0]
    return next(cause for cause, pattern in OVERHEAD_CAUSES.items() if re.search(pattern, name, re.IGNORECASE))


def has_role(role: Ints, *wanted: Role) -> Mask:
    return np.isin(np.arange(len(Role)), wanted)[role]
