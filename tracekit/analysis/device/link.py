"""What joins a GPU to its host, and the rate that pinned copies reach on it in practice."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple


class Link(NamedTuple):
    name: str
    bytes_per_s: float


# NVLink-C2C carries 450 GB/s each way on paper. Copies reach less, since the CPU's memory limits them.
_NVLINK_C2C = Link("NVLink-C2C", 300e9)
_GRACE_SUPERCHIP = r"\bG[HB][23]00\b"
# Sixteen lanes of the PCIe generation that a GPU has, by the least compute capability with that generation.
_PCIE = (
    (9, Link("16-lane PCIe 5", 50e9)),
    (8, Link("16-lane PCIe 4", 24e9)),
    (3, Link("16-lane PCIe 3", 12e9)),
)
# These share the host's memory, or have a link that is narrow by design.
_NO_USUAL_LINK = r"Orin|Xavier|Tegra|Thor|\bGB10\b|Laptop|Max-Q"


def usual_link(facts: Mapping[str, Any]) -> Link | None:
    """The link that a GPU with these facts is built for. None where it has none, or the capture cannot tell."""
    name = facts.get("name") or ""
    if re.search(_GRACE_SUPERCHIP, name):
        return _NVLINK_C2C
    if not facts.get("bus_id") or re.search(_NO_USUAL_LINK, name):
        return None
    return next((link for major, link in _PCIE if (facts.get("compute_major") or 0) >= major), None)
