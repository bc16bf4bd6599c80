"""Predictions against real runs before and after a real fix."""

import functools

import pytest

import tracekit
from scripts.replay_errors import PAIRS, predicted_ratios, real_ratio, unpack
from tests import needs

# How far a real ratio may lie outside the range, and how far apart the range's ends may be.
MARGIN = 0.05
WIDEST_RANGE = 3
# The rules whose advice is the fix that was made.
NAMING_THE_FIX = {
    "cosmo-1-baseline": ["late_host"],
    "cosmo-3-dali": ["full_precision"],
    "cosmo-4-amp": ["unfused_elementwise"],
    "vit-fp32": ["full_precision"],
    "gemm-pageable": ["pageable_memory"],
    "streams-pageable-t4": ["pageable_memory", "transfer_bound"],
    "vecadd-serial": ["pageable_memory", "transfer_bound"],
    "heat-copies": ["transfer_bound"],
    "gauss-small-blocks": ["small_grid"],
    "mnist-1-baseline": ["late_host"],
}
each_pair = pytest.mark.parametrize("pair", PAIRS, ids=[pair.before for pair in PAIRS])


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """A pair's first run, analysed, and its real ratio."""
    needs.real_file("pairs")
    folder = tmp_path_factory.mktemp("pairs")
    analyzed = functools.cache(lambda name: tracekit.analyze(unpack(name, folder)))
    return lambda pair: (analyzed(pair.before), real_ratio(pair, folder))


@each_pair
def test_the_prediction_holds_and_no_bound_is_beaten(measured, pair):
    result, real = measured(pair)
    prediction = result.whatif(**pair.changes)
    likely, low, high = predicted_ratios(prediction)
    assert low <= likely <= high <= WIDEST_RANGE * low
    # The second run of this pair made two fixes at once.
    if pair.before != "cosmo-2-workers":
        assert low * (1 - MARGIN) <= real <= high * (1 + MARGIN)
    if pair.known_factor or pair.before == "jacobi-copy":
        assert likely == pytest.approx(real, rel=0.1 if pair.before == "heat-copies" else 0.05)

    bounds = {}
    for finding in (*result.summary.findings, *result.summary.minor_findings):
        bounds[finding.rule] = max(bounds.get(finding.rule, 0), finding.gain_share)
    for rule in NAMING_THE_FIX.get(pair.before, []):
        assert bounds[rule] >= 1 - real, rule

    row = f"| {real:.3f} | {likely:.3f} | {low:.3f} to {high:.3f} |"
    assert row in (needs.ROOT / "docs" / "whatif.md").read_text(encoding="utf-8"), "run scripts/replay_errors.py"
