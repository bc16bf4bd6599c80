"""What a GPU's model says about it, where the capture does not."""

import re

from tracekit.schema.vocabulary import Labelled


class Vendor(Labelled):
    NVIDIA = 0
    AMD = 1
    UNKNOWN = 2


class Link(Labelled):
    """How a GPU reaches the host's memory."""

    PCIE = 0
    NVLINK_C2C = 1
    INTEGRATED = 2
    UNKNOWN = 3


_AMD = re.compile(r"\b(AMD|Radeon|Instinct|gfx\d+\w*)\b")
_NVIDIA = re.compile(r"\b(NVIDIA|Tesla|GeForce|Quadro|TITAN|RTX|Orin|Xavier|[AHBV][128]00)\b")
# Grace superchips. The B200 and H200 alone sit on PCIe.
_ON_NVLINK_C2C = re.compile(r"\b(GH|GB)[23]\d\d\b")
_INTEGRATED = re.compile(r"\b(Tegra|Jetson|Xavier|Orin|Thor|GB10|MI300A)\b")
# The newest PCIe generation that NVIDIA's GPUs support, by the first compute capability that has it.
_PCIE_GENERATIONS = {9: 5, 8: 4, 3: 3}


def vendor_of(model: str | None) -> Vendor:
    if _AMD.search(model or ""):
        return Vendor.AMD
    return Vendor.NVIDIA if _NVIDIA.search(model or "") else Vendor.UNKNOWN


def link_of(model: str | None) -> Link:
    if not model:
        return Link.UNKNOWN
    if _INTEGRATED.search(model):
        return Link.INTEGRATED
    return Link.NVLINK_C2C if _ON_NVLINK_C2C.search(model) else Link.PCIE


def pcie_generation_of(compute_major: int | None) -> int | None:
    return next((generation for first, generation in _PCIE_GENERATIONS.items() if (compute_major or 0) >= first), None)
