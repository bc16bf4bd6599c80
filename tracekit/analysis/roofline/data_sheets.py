"""The rated peaks of data-centre GPUs. docs/roofline.md gives the sources."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

_PRECISIONS = ("fp64", "fp32", "tensor_fp64", "tensor_tf32", "tensor_fp16", "tensor_fp8", "tensor_fp4", "tensor_int8")
# A pattern for the model's name, its multiprocessors or compute units, its memory's TB/s, and its dense TFLOP/s in the
# order above, with 0 where it has no such unit or no published figure. The first row that fits counts. An MI250 shows
# as two GPUs, so its rows are for one die.
_ROWS = (
    ("GB200", (148, 152), 8.0, (40, 80, 40, 1250, 2500, 5000, 10000, 5000)),
    ("GB300", (148, 152, 160), 8.0, (0, 80, 0, 1250, 2500, 5000, 15000, 0)),
    ("B300", (148, 160), 8.0, (0, 75, 0, 1125, 2250, 4500, 13500, 0)),
    ("B200", (148,), 8.0, (37, 75, 37, 1125, 2250, 4500, 9000, 4500)),
    (r"GH200 144G\w*", (132,), 4.9, (34, 67, 67, 494.5, 989, 1979, 0, 1979)),
    ("GH200", (132,), 4.0, (34, 67, 67, 494.5, 989, 1979, 0, 1979)),
    ("H200 NVL", (132,), 4.8, (30, 60, 60, 417.5, 835.5, 1670.5, 0, 1670.5)),
    ("H200", (132,), 4.8, (34, 67, 67, 494.5, 989, 1979, 0, 1979)),
    ("H100 NVL", (132,), 3.9, (30, 60, 60, 417.5, 835.5, 1670.5, 0, 1670.5)),
    ("H100 PCIe", (114,), 2.0, (26, 51, 51, 378, 756, 1513, 0, 1513)),
    ("H100 80GB HBM3|H100 SXM5?", (132,), 3.35, (34, 67, 67, 494.5, 989, 1979, 0, 1979)),
    ("L40S", (142,), 0.864, (0, 91.6, 0, 183, 362, 733, 0, 733)),
    ("L40", (142,), 0.864, (0, 90.5, 0, 90.5, 181, 362, 0, 362)),
    ("L4", (58, 60), 0.3, (0, 30.3, 0, 60, 121, 242.5, 0, 242.5)),
    ("A100 80GB PCIe", (108,), 1.935, (9.7, 19.5, 19.5, 156, 312, 0, 0, 624)),
    ("A100.SXM4?.80GB", (108,), 2.039, (9.7, 19.5, 19.5, 156, 312, 0, 0, 624)),
    ("A100.*40GB|A100-PG509-200", (108,), 1.555, (9.7, 19.5, 19.5, 156, 312, 0, 0, 624)),
    ("A40", (84,), 0.696, (0, 37.4, 0, 74.8, 149.7, 0, 0, 299.3)),
    ("A30", (56,), 0.933, (5.2, 10.3, 10.3, 82, 165, 0, 0, 330)),
    ("A10", (72,), 0.6, (0, 31.2, 0, 62.5, 125, 0, 0, 250)),
    ("T4", (40,), 0.32, (0, 8.1, 0, 0, 65, 0, 0, 130)),
    ("V100-PCIE", (80,), 0.9, (7, 14, 0, 0, 112, 0, 0, 0)),
    ("V100-(SXM2|DGXS)", (80,), 0.9, (7.8, 15.7, 0, 0, 125, 0, 0, 0)),
    ("MI355X", (256,), 8.0, (78.6, 157.3, 78.6, 0, 2517, 5033, 10066, 5033)),
    ("MI350X", (256,), 8.0, (72.1, 144.2, 72.1, 0, 2307, 4614, 9228, 4614)),
    ("MI325X", (304,), 6.0, (81.7, 163.4, 163.4, 653.7, 1307, 2615, 0, 2615)),
    ("MI300X", (304,), 5.3, (81.7, 163.4, 163.4, 653.7, 1307, 2615, 0, 2615)),
    ("MI300A", (228,), 5.3, (61.3, 122.6, 122.6, 490.3, 980.6, 1961, 0, 1961)),
    ("MI250X", (110,), 1.638, (23.9, 47.9, 47.9, 0, 191.5, 0, 0, 191.5)),
    ("MI250", (104,), 1.638, (22.6, 45.3, 45.3, 0, 181, 0, 0, 181)),
    ("MI210", (104,), 1.638, (22.6, 45.3, 45.3, 0, 181, 0, 0, 181)),
)
# These have tensor cores for FP16 only. On the others, BF16 runs at the same rate.
_WITHOUT_BF16 = r"\b(T4|V100)\b"


class DataSheet(NamedTuple):
    bytes_per_s: float
    operations_per_s: Mapping[str, float]


@cache
def data_sheet(name: str | None, sm_count: float | None) -> DataSheet | None:
    """None for an unknown model, and for a slice of a known one, which has fewer multiprocessors."""
    for pattern, sm_counts, terabytes, teraflops in _ROWS:
        if name and re.search(rf"\b({pattern})\b", name, re.I) and sm_count in (None, *sm_counts) and "MIG" not in name:
            rates = {precision: rate * 1e12 for precision, rate in zip(_PRECISIONS, teraflops, strict=True) if rate}
            if not re.search(_WITHOUT_BF16, name):
                rates["tensor_bf16"] = rates["tensor_fp16"]
            return DataSheet(terabytes * 1e12, rates)
    return None
