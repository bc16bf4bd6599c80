import re
from pathlib import Path

import numpy as np
import pytest

from tracekit.render import html
from tracekit.render.html.looks import LEFT_OUT
from tracekit.schema.vocabulary import CopyCause, IdleCause, KernelClass, Term, Truncation

LIGHT, DARK = (
    dict(re.findall(r"--(\w+): ([^;]+);", theme))
    for theme in (Path(html.__file__).parent / "styles" / "theme.css").read_text().split("@media")
)
# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
RGB_TO_WHITE_RELATIVE_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
# In CIELAB, about 2 can just be seen.
LEAST_DISTANCE = 10


def lab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    x, y, z = np.cbrt(RGB_TO_WHITE_RELATIVE_XYZ @ np.clip(vision @ linear, 0, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def test_every_key_has_one_colour_for_both_themes_and_idle_time_is_never_the_kernels():
    keys = {key for vocabulary in (Term, KernelClass, IdleCause, CopyCause) for key in vocabulary.labels()}
    assert keys <= LIGHT.keys() and not keys & DARK.keys()
    assert not {LIGHT[cause] for cause in IdleCause.labels()} & {"var(--kernel)", LIGHT["kernel"]}
    assert LEFT_OUT.keys() == set(Truncation.labels()) - {"none"}


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize(
    "keys",
    [Term.labels(), [*KernelClass.labels(), "transfer_in", "transfer_out", "device_memory"]],
    ids=["terms", "classes"],
)
def test_colours_that_are_shown_together_differ_for_colour_blind_readers(keys, vision):
    seen = {key: lab(LIGHT[key], np.array(VISION[vision])) for key in keys}
    close = [(a, b) for a in keys for b in keys if a < b and np.linalg.norm(seen[a] - seen[b]) < LEAST_DISTANCE]
    assert close == []
