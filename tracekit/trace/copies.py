"""What a copy is called and what it is for, in every format alike."""

from collections.abc import Sequence

import numpy as np

from tracekit.core.arrays import Ints
from tracekit.schema.vocabulary import Kind, Memory

UNKNOWN_DIRECTION = "of unknown direction"
# A copy in any other direction stays within one memory.
_KINDS = {
    "host to device": Kind.TRANSFER_IN,
    "host to array": Kind.TRANSFER_IN,
    "unified host to device": Kind.TRANSFER_IN,
    "device to host": Kind.TRANSFER_OUT,
    "array to host": Kind.TRANSFER_OUT,
    "unified device to host": Kind.TRANSFER_OUT,
    "peer to peer": Kind.COMMUNICATION,
}


def copy_name(direction: str) -> str:
    return f"memcpy {direction}"


def copy_kinds(directions: Sequence[str], direction: Ints, source: Ints, destination: Ints) -> Ints:
    """The `Kind` of each copy, from its position in `directions` and the `Memory` at its two ends."""
    kind = np.array([_KINDS.get(text, Kind.DEVICE_MEMORY) for text in directions], np.int8)[direction]
    # Without peer access, a copy between GPUs is recorded as one leg out and one leg in.
    is_leg = np.array([text in ("host to device", "device to host") for text in directions], bool)[direction]
    kind[is_leg & (source == Memory.DEVICE) & (destination == Memory.DEVICE)] = Kind.COMMUNICATION
    return kind
