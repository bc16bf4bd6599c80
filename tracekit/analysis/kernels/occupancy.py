"""How many warps of a kernel a multiprocessor can hold. This explains a result, and is never a goal."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_WARP, _REGISTER_UNIT = 32, 256
# From compute capability 8 on, the driver reserves this much shared memory for every block.
_RESERVED_SHARED_BYTES = 1024


class Occupancy(NamedTuple):
    share: float
    limiter: str


def theoretical_occupancy(
    device: Mapping[str, Any], threads: int, registers: int, shared_bytes: int
) -> Occupancy | None:
    """None where the capture lacks the device's limits."""
    limits = [device.get(f"{name}_per_sm") for name in ("warps", "blocks", "registers", "shared_bytes")]
    if not all(limits) or threads <= 0:
        return None
    most_warps, most_blocks, most_registers, most_shared = (int(limit or 0) for limit in limits)
    warps = -(-threads // _WARP)
    blocks = {"the warps that a multiprocessor holds": most_warps // warps, "its block size": most_blocks}
    if registers > 0:
        blocks["registers"] = most_registers // (-(-registers * _WARP // _REGISTER_UNIT) * _REGISTER_UNIT) // warps
    if shared_bytes > 0:
        reserved = _RESERVED_SHARED_BYTES if (device.get("compute_major") or 0) >= 8 else 0
        blocks["shared memory"] = most_shared // (shared_bytes + reserved)
    limiter = min(blocks, key=blocks.__getitem__)
    return Occupancy(max(blocks[limiter], 1) * warps / most_warps, limiter)
