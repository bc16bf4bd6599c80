"""What a reader says about its format, so that no later layer has to know which profiler made a trace."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto


class Topic(StrEnum):
    """Something that a capture may lack."""

    DEVICE_WORK = auto()
    RANGES = auto()
    OS_CALLS = auto()
    CPU_SAMPLES = auto()
    PYTHON_FRAMES = auto()
    OPERATORS = auto()
    SHAPES = auto()
    GPU_METRICS = auto()
    MEMORY_EVENTS = auto()
    EVENT_RECORDS = auto()
    GRAPH_NODES = auto()
    MPI_CALLS = auto()
    # Records that were still in the profiler's buffers when it stopped, or that overflowed them.
    LOST_RECORDS = auto()
    # The GPU's side of a run whose driver is newer than the profiler.
    NEWER_DRIVER = auto()
    FORKED_PROCESSES = auto()


@dataclass(frozen=True)
class Recorder:
    """The profiler behind a trace. The defaults describe a trace that a user built from tables."""

    # As in "recorded by nsys".
    name: str = "an unknown profiler"
    # What its users call a range, as in "3 NVTX ranges never closed".
    range_noun: str = "range"
    # Where its users choose what to record, as in "CUDA was left out of --trace".
    tracing_option: str = "what was recorded"
    # Whole sentences. A topic is absent if the profiler cannot record it.
    advice: Mapping[Topic, str] = field(default_factory=dict, hash=False, repr=False)

    def how_to_record(self, topic: Topic) -> str | None:
        """A sentence such as "Record with --sample=process-tree.", or None if this profiler cannot."""
        return self.advice.get(topic)

    def advise(self, text: str, topic: Topic) -> str:
        """The text, followed by how to record the topic where this profiler can."""
        advice = self.how_to_record(topic)
        return f"{text} {advice}" if advice else text
