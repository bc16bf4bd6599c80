"""How many warps of a kernel a multiprocessor can hold. This explains a result, and is never a goal."""

from collections.abc import Mapping
from typing import Any, NamedTuple

WARP = 32
# A warp's registers come in units of this many, from one of the multiprocessor's sub-partitions.
_REGISTER_UNIT = 256
_SUB_PARTITIONS = 4
_SUB_PARTITIONS_OF_GP100 = 2
# A block's shared memory comes in units of this many bytes. From compute capability 8 on the unit is smaller, and
# the driver reserves some for every block.
_SHARED_UNIT_BEFORE_8 = 256
_SHARED_UNIT = 128
_RESERVED_SHARED_BYTES = 1024


class Occupancy(NamedTuple):
    share: float
    limiter: str


def _rounded_up(amount: int, unit: int) -> int:
    return -(-amount // unit) * unit


def theoretical_occupancy(
    device: Mapping[str, Any], threads: int, registers: int, shared_bytes: int
) -> Occupancy | None:
    """As CUDA's cuda_occupancy.h works it out. None where the capture lacks the device's limits."""
    limits = [device.get(f"{name}_per_sm") for name in ("warps", "blocks", "registers", "shared_bytes")]
    if not all(limits) or threads <= 0:
        return None
    most_warps, most_blocks, most_registers, most_shared = (int(limit or 0) for limit in limits)
    major, minor = device.get("compute_major") or 0, device.get("compute_minor") or 0
    warps = _rounded_up(threads, WARP) // WARP
    blocks = {"the warps that a multiprocessor holds": most_warps // warps, "its block size": most_blocks}
    if registers > 0:
        partitions = _SUB_PARTITIONS_OF_GP100 if (major, minor) == (6, 0) else _SUB_PARTITIONS
        warps_each = most_registers // partitions // _rounded_up(registers * WARP, _REGISTER_UNIT)
        blocks["registers"] = warps_each * partitions // warps
    if shared_bytes > 0:
        unit, reserved = (_SHARED_UNIT, _RESERVED_SHARED_BYTES) if major >= 8 else (_SHARED_UNIT_BEFORE_8, 0)
        blocks["shared memory"] = most_shared // _rounded_up(shared_bytes + reserved, unit)
    limiter = min(blocks, key=blocks.__getitem__)
    # The kernel ran, so one block fits.
    return Occupancy(max(blocks[limiter], 1) * warps / most_warps, limiter)
