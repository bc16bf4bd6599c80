"""What keeps a host thread from launching work, as far as the names of its ranges, OS calls and functions tell."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto


class Occupation(Enum):
    WORK = auto()
    # Waiting for a loader's workers, or preparing input on the launching thread.
    LOADER = auto()
    DECODER = auto()
    MPI = auto()
    # A collective or a barrier that runs on the host, such as Gloo's.
    OTHER_RANKS = auto()
    COMPILER = auto()
    GARBAGE_COLLECTOR = auto()
    PRINTING = auto()
    GIL = auto()
    LOCK = auto()
    FILE = auto()
    SOCKET = auto()
    SLEEP = auto()
    DRIVER = auto()
    OTHER_THREAD = auto()
    # Off the CPU, in a capture that does not say what for.
    UNKNOWN_WAIT = auto()
    # A server's wait between requests, where no log says when they arrived.
    ARRIVALS = auto()


# Searched for in the names of ranges and operators. A token server's "decode" is no video decoder.
_BY_RANGE = {
    Occupation.MPI: r"(?-i:^P?MPI_)",
    Occupation.GIL: r"Waiting for GIL",
    Occupation.DECODER: r"nvdec|cuvid|ffmpeg|avcodec|v4l2decoder|video.?(decod|reader)|decode.?(video|frame|picture)",
    Occupation.LOADER: (
        r"dataloader|^\[DALI\]|IteratorGetNext"
        r"|(?<![a-z])(loader\b|data.?(load|fetch|wait)|(load|fetch|read|get|next).?(batch|data)(?![a-z]))"
    ),
    Occupation.OTHER_RANKS: r"^gloo:|c10d::(monitored_)?barrier",
    Occupation.COMPILER: r"dynamo_timed|compile_inner|compile_fx|XlaCompile|XlaAutotun|backend_compile",
    Occupation.GARBAGE_COLLECTOR: r"^Python GC|\bgc\.collect",
}
# Searched for in the names of sampled functions and their libraries.
_BY_FUNCTION = {
    Occupation.MPI: r"^P?MPI[A-Z]*_|libmpi|libopen-pal|^ompi_|^opal_progress",
    Occupation.GIL: r"^take_gil",
    Occupation.DECODER: r"cuvid|libavcodec|^ff_(h264|hevc)",
    Occupation.COMPILER: r"libnvrtc|ptxjitcompiler|libnvJitLink|libtriton|^llvm::",
    Occupation.GARBAGE_COLLECTOR: r"^(gc_collect\w*|deduce_unreachable|visit_(decref|reachable))",
    Occupation.PRINTING: r"printf|^__mpn_|dtoa|^_IO_|ostream",
}
# Matched in full against the names of OS calls.
_BY_OS_CALL = {
    Occupation.LOCK: r"pthread_(mutex|spin|rwlock)_\w*lock|flock|lockf|EnterCriticalSection",
    Occupation.FILE: (
        r"[fp]?(open|read|write|close|stat|seek|sync|flush|gets|puts|getc|putc)(at|v)?(64)?(_unlocked)?"
        r"|fdatasync|getline|getdelim|(Read|Write|Create)File\w*"
    ),
    Occupation.SOCKET: r"p?poll|p?select|epoll_p?wait|accept4?|connect|(recv|send)\w*",
    Occupation.SLEEP: r"(clock_nano|nano|u)?sleep|Sleep(Ex)?",
    Occupation.DRIVER: r"ioctl",
    Occupation.OTHER_THREAD: r"futex|pthread_(cond_\w*wait|join|barrier_wait)|sem_\w*wait|wait\w*|WaitFor\w+",
}
# Matched in full against Python's built-in functions, which stand in for OS calls where a trace has only frames.
_BY_BUILT_IN = {
    Occupation.OTHER_THREAD: r"(lock|RLock|SemLock)\.acquire|SimpleQueue\.get",
    Occupation.SOCKET: r"e?poll\.poll|select|socket\.(recv|send|accept|connect)\w*",
    Occupation.SLEEP: r"sleep",
    Occupation.FILE: r"open|fsync|(Buffered\w+|FileIO|TextIOWrapper)\.(read|write|flush|close)\w*",
}
# The kernels with which NVIDIA's video decoder hands over a frame.
DECODER_KERNELS = r"ConvertNV12|ConvertP016|cuvid"


def of_range(name: str) -> Occupation | None:
    return _first_match(_BY_RANGE, name)


def of_function(name: str) -> Occupation | None:
    return _first_match(_BY_FUNCTION, name)


def of_os_call(name: str) -> Occupation:
    found = (occupation for occupation, pattern in _BY_OS_CALL.items() if re.fullmatch(pattern, name))
    return next(found, Occupation.UNKNOWN_WAIT)


def of_built_in(name: str) -> Occupation | None:
    return next((occupation for occupation, pattern in _BY_BUILT_IN.items() if re.fullmatch(pattern, name)), None)


def leading(times: Iterable[tuple[Occupation | None, int]], least_ns: float) -> Occupation | None:
    """The occupation with most time, if that is over `least_ns`."""
    totals: dict[Occupation, int] = {}
    for occupation, time in times:
        if occupation:
            totals[occupation] = totals.get(occupation, 0) + time
    best = max(totals, key=totals.__getitem__, default=None)
    return best if best and totals[best] > least_ns else None


def _first_match(patterns: Mapping[Occupation, str], name: str) -> Occupation | None:
    return next((found for found, pattern in patterns.items() if re.search(pattern, name, re.IGNORECASE)), None)
