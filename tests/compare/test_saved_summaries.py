import gzip
import json

import jsonschema
import pytest

import tracekit
from tests import needs
from tests.sketch import Sketch, steady_steps

SCHEMA = json.loads((needs.ROOT / "docs" / "summary.schema.json").read_text())


@pytest.mark.parametrize("name", needs.CAPTURE_NAMES)
def test_every_real_summary_fits_the_schema_and_loads_back(real, tmp_path, name):
    real(name).write_json(path := tmp_path / "s.json")
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    assert path.stat().st_size < 1e6 and tracekit.load_summary(path) == real(name).summary


def test_a_summary_stays_under_a_megabyte_with_many_requests_and_long_names():
    made = Sketch()
    for step in range(3000):
        at = step * 10**9
        made.range(f"step {step}", at, at + 9 * 10**8)
        made.kernel(at + 10**7, at + 2 * 10**7, at + 10**8 + step, f"{'x' * 5000}{step % 500}")
    assert len(made.analyze().to_json().encode()) < 1e6


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
    ],
)
def test_a_summary_loads_however_it_was_saved(tmp_path, resave):
    result = steady_steps().analyze()
    (path := tmp_path / "s.json").write_bytes(resave(result.to_json()))
    assert tracekit.load_summary(path) == result.summary


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:900], "cut short"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "newer tracekit"),
        (lambda text: text.replace('"count": 5', '"count": 50'), "do not agree"),
        (lambda text: '{"verdict": "regression"}', "not a run's summary"),
    ],
)
def test_a_damaged_summary_is_refused(tmp_path, damage, message):
    (path := tmp_path / "s.json").write_text(damage(steady_steps().analyze().to_json()))
    with pytest.raises(tracekit.InputError, match=message):
        tracekit.load_summary(path)
