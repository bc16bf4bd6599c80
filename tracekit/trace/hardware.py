"""What a GPU's model says about it, where the capture does not."""

import re

_AMD = re.compile(r"\b(AMD|Radeon|Instinct|gfx\d+\w*)\b")
# Grace superchips. The B200 and H200 alone sit on PCIe.
_ON_NVLINK_C2C = re.compile(r"\b(GH|GB)[23]\d\d\b")
_INTEGRATED = re.compile(r"\b(Tegra|Jetson|Xavier|Orin|Thor|GB10|MI300A)\b")
# The newest PCIe generation that NVIDIA's GPUs support, by the first compute capability that has it.
_PCIE_GENERATIONS = {9: 5, 8: 4, 3: 3}


def vendor_of(model: str | None) -> str:
    if not model:
        return "unknown"
    return "amd" if _AMD.search(model) else "nvidia"


def link_of(model: str | None) -> str:
    """How the GPU reaches the host's memory."""
    if not model:
        return "unknown"
    if _INTEGRATED.search(model):
        return "integrated"
    return "nvlink_c2c" if _ON_NVLINK_C2C.search(model) else "pcie"


def pcie_generation_of(compute_major: int | None) -> int | None:
    return next((generation for first, generation in _PCIE_GENERATIONS.items() if (compute_major or 0) >= first), None)
