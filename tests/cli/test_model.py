"""The rows of the worked example that are sums on paper. Those that are measured are with their analyses."""

import json

import pytest

PATH = (
    "--dwell 6.5ms --host-pre 2.4ms --transfer-in 1.95ms --launch 0.35ms --kernel 10.8ms --transfer-out 0.35ms "
    "--host-post 1.5ms"
)
KERNEL = "--operations 36Gop --bytes 3.6GB --peak-compute 15Top/s --peak-bandwidth 900GB/s"


@pytest.fixture
def model(cli):
    def run(line):
        assert cli("model", *line.split(), "-o", "page.html", "--markdown", "page.md").exit_code == 0
        return json.loads(cli("model", *line.split(), "--json", "-").stdout)

    return run


def test_path_cycle_and_ceiling(model):
    found = model(f"pipeline {PATH} --batch-size 8")
    assert (found["latency_ns"], found["cycle_ns"], round(found["ceiling_per_s"], 2)) == (
        23_850_000,
        11_150_000,
        717.49,
    )
    shared = model("pipeline --transfer-in 3ms --kernel 4ms --transfer-out 2ms --copy-engines 1")
    assert (shared["cycle_ns"], shared["bound_by"]) == (5_000_000, "transfer_in")


def test_roofline_before_and_after_fusion(model):
    found = model(f"roofline {KERNEL} --observed 4.8ms --fused-operations 34Gop --fused-bytes 2.6GB")
    kernel, fused = found["points"]
    figures = [kernel[key] for key in ("intensity", "roof_per_s", "least_ns", "operations_per_s")]
    assert [round(found["ridge"], 2), *figures] == pytest.approx([16.67, 10, 9e12, 4e6, 7.5e12])
    assert (round(fused["intensity"], 2), fused["bound"]) == (13.08, "memory")


def test_token_floors(model):
    found = model("tokens --parameters 500e9 --bytes-per-parameter 2 --peak-compute 1e15op/s")
    assert (found["compute_floor_ns"], found["compute_bound_above_bytes_per_s"]) == pytest.approx((1e6, 1e15))
    line = "tokens --parameters 500B --peak-compute 1Pop/s --peak-bandwidth 10TB/s"
    assert [model(line)[key] for key in ("memory_floor_ns", "crossover_batch_size")] == pytest.approx([1e8, 100])
    assert model(f"{line} --cache 5GB")["crossover_batch_size"] == pytest.approx(200)
    assert model(f"{line} --cache 20GB")["crossover_batch_size"] is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pipeline --kernel 10", "--kernel: '10' is not a duration"),
        ("roofline --bytes 1GB", "needs --operations"),
        ("tokens --parameters 0", "more than zero"),
    ],
)
def test_mistakes_name_the_flag(cli, line, message):
    run = cli("model", *line.split())
    assert run.exit_code == 2 and message in run.stderr
