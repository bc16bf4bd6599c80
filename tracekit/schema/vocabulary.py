"""The names that every layer uses for operations and for parts of a request's time."""

from enum import IntEnum


class Labelled(IntEnum):
    """Stored as a small integer, shown in lower case."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @classmethod
    def labels(cls) -> list[str]:
        return [member.label for member in cls]


class Record(Labelled):
    """What the profiler recorded."""

    KERNEL = 0
    GRAPH = 1
    COPY = 2
    MEMSET = 3


class Kind(Labelled):
    """What an operation is for. Where several run at once, the lowest value takes the instant."""

    KERNEL = 0
    COMMUNICATION = 1
    TRANSFER_IN = 2
    TRANSFER_OUT = 3
    DEVICE_MEMORY = 4


class KernelClass(Labelled):
    """What a kernel computes. `OTHER` is whatever is not recognised."""

    MATMUL = 0
    CONVOLUTION = 1
    ATTENTION = 2
    NORMALIZATION = 3
    ELEMENTWISE = 4
    REDUCTION = 5
    LAYOUT = 6
    INDEXING = 7
    OPTIMIZER = 8
    COMMUNICATION = 9
    GRAPH = 10
    OTHER = 11


class Memory(Labelled):
    """One end of a copy."""

    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2
    ARRAY = 3
    MANAGED = 4
    DEVICE_STATIC = 5
    MANAGED_STATIC = 6
    UNKNOWN = 7


class Term(Labelled):
    """The parts of a request's latency, in the order of a typical path."""

    DWELL = 0
    HOST_PRE = 1
    QUEUE = 2
    LAUNCH = 3
    TRANSFER_IN = 4
    KERNEL = 5
    COMMUNICATION = 6
    DEVICE_MEMORY = 7
    TRANSFER_OUT = 8
    HOST_GAP = 9
    HOST_POST = 10


class IdleCause(Labelled):
    """Why a device had nothing to run."""

    PROFILER = 0
    STAGING = 1
    LAUNCH = 2
    DEPENDENCY = 3
    ALLOCATION = 4
    MODULE_LOAD = 5
    SYNC = 6
    BLOCKED = 7
    NO_REQUEST = 8
    HOST_WORK = 9
    UNKNOWN = 10


class CopyCause(Labelled):
    """Why no kernel ran beside a copy."""

    PAGEABLE = 0
    HOST_SYNC = 1
    HOST_LATE = 2
    SAME_STREAM = 3
    DEFAULT_STREAM = 4
    EVENT_WAIT = 5
    COPY_ENGINE = 6
    NO_LATER_KERNEL = 7
    UNKNOWN = 8


class Metric(Labelled):
    """The sampled activity of a GPU's units."""

    SM = 0
    TENSOR = 1
    DRAM_READ = 2
    DRAM_WRITE = 3
    PCIE_IN = 4
    PCIE_OUT = 5


class Truncation(Labelled):
    """Why a request is left out of the statistics."""

    NONE = 0
    UNCLOSED = 1
    CAPTURE_EDGE = 2
    WINDOW = 3
    UNSERVED = 4
    DAMAGED = 5
    # A range that launched nothing.
    NO_WORK = 6
    WARM_UP = 7
    OTHER_PHASE = 8


TRANSFERS = (Kind.TRANSFER_IN, Kind.TRANSFER_OUT)
HOST_TERMS = (Term.HOST_PRE, Term.HOST_GAP, Term.HOST_POST)
HOST_LABELS = [term.label for term in HOST_TERMS]
TERM_OF_KIND = [Term[kind.name] for kind in Kind]

# An idle device that leaves a submitted operation waiting for longer than this is waiting for something else.
LAUNCH_LIMIT_NS = 100_000


_WORDS = {
    "dwell": "batch wait",
    "host_pre": "host before launch",
    "queue": "queueing",
    "launch": "launch latency",
    "transfer_in": "H2D copy",
    "kernel": "kernels",
    "device_memory": "D2D copy and memset",
    "transfer_out": "D2H copy",
    "host_gap": "host gap",
    "host_post": "host after GPU",
    "transfer": "H2D and D2H copy",
    "profiler": "profiler overhead",
    "staging": "pageable staging",
    "dependency": "unseen dependency",
    "sync": "return from sync",
    "blocked": "host waiting",
    "host_work": "host code",
    "unknown": "unknown cause",
    "host_sync": "host in a sync",
    "host_late": "late launch",
}


def word(key: str) -> str:
    """What people read for a frozen key, such as "H2D copy" for `transfer_in`."""
    return _WORDS.get(key, key.replace("_", " "))
