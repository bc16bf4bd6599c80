"""What joins a GPU to its host, and the rate that pinned copies reach on it in practice."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple


class Link(NamedTuple):
    """Rates are for one direction. `bytes_per_s` is what large pinned copies reach."""

    name: str
    bytes_per_s: float
    nominal_bytes_per_s: float


# Copies stay well below the nominal rate, since the CPU's memory limits them.
_NVLINK_C2C = Link("NVLink-C2C", 300e9, 450e9)
_PCIE = {3: Link("PCIe 3 x16", 12e9, 16e9), 4: Link("PCIe 4 x16", 24e9, 32e9), 5: Link("PCIe 5 x16", 50e9, 64e9)}
# Laptop GPUs and the smaller desktop ones have fewer than 16 lanes by design.
_NARROW = r"Laptop|Max-Q|RTX (3050|[45]0[56]0)|\bA2\b"


def usual_link(facts: Mapping[str, Any]) -> Link | None:
    """The link that a GPU with these facts is built for. None where it has none, or the capture cannot tell."""
    if facts.get("link") == "nvlink_c2c":
        return _NVLINK_C2C
    if facts.get("link") != "pcie" or re.search(_NARROW, facts.get("name") or ""):
        return None
    return _PCIE.get(facts.get("pcie_generation") or 0)
