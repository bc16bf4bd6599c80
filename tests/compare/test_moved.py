"""What a diff names, and budgets on those names."""

import pytest

import tracekit
from tests.needs import ROOT
from tests.sketch import Sketch

US = 1000
GEMM = "ampere_sgemm_128x64_nn"


def training(gemm=400, loading=100, update="void update<float>(float*)", start_up=0):
    """Steps of loading, 10 µs of launching, a gemm in each of two layers, and a 50 µs update. Times are in µs."""
    made, at = Sketch(), start_up * US
    made.call("cudaGetDevice", 0, 1)
    for step in range(20):
        begin = at + loading * US
        end = begin + (10 + gemm + 200 + 50) * US
        made.range(f"step {step}", at, end)
        made.range("load batch", at + 1, begin)
        made.range("forward", begin + 1, begin + 6 * US)
        clock = begin + 10 * US
        for layer, length in enumerate((gemm, 200), 1):
            made.range(f"layer {layer}", begin + 2 * layer * US, begin + (2 * layer + 1) * US)
            made.kernel(begin + 2 * layer * US + 1, clock, clock := clock + length * US, GEMM)
        made.range("optimizer", begin + 7 * US, begin + 9 * US)
        made.kernel(begin + 8 * US, clock, end, update)
        at = end
    return made.analyze()


@pytest.fixture(scope="module")
def base():
    return training()


def moved(before, after):
    return {(move.kind, move.name): move.difference_ns / US for move in tracekit.diff(before, after).summary.moved}


def test_a_slower_kernel_is_named_by_range_class_and_name(base):
    names = [("range", "forward"), ("range", "layer #"), ("class", "matmul"), ("kernel", GEMM)]
    assert moved(base, training(gemm=500)) == dict.fromkeys(names, 100)
    assert moved(base, base) == {}


def test_a_slower_host_is_named_by_its_range(base):
    assert moved(base, training(loading=400)) == pytest.approx({("host", "load batch"): 300}, rel=0.01)


@pytest.mark.parametrize("renamed", ["void update<float, 4>(float*)", "void update<float>(float*, int)"])
def test_a_kernel_whose_signature_changed_has_not_gone(base, renamed):
    found = tracekit.diff(base, training(update=renamed)).summary
    assert {(change.name, change.status, change.former_name) for change in found.operations} == {
        (GEMM, "both", None),
        (renamed, "both", "void update<float>(float*)"),
    }
    assert found.moved == []


def test_the_real_regression_names_host_ranges_and_calls(real):
    found = tracekit.diff(real("mfu-2proc-before"), real("mfu-2proc-after")).summary
    on_host = [move.name.partition(" ")[0] for move in found.moved if move.kind == "host"]
    assert on_host[0] == "FSDP::pre_forward" and "cudaLaunchKernel" in on_host


def test_time_outside_the_units_that_moves_the_other_way_is_told(base, real):
    def tells(before, after):
        return "outside_units_moved" in {warning.code for warning in tracekit.diff(before, after).summary.warnings}

    # Twenty steps save 100 µs each.
    assert tells(base, training(gemm=300, start_up=3000)) and not tells(base, training(gemm=300, start_up=500))
    assert tells(real("mnist-1-baseline"), real("mnist-2-firstopt"))


def line(run, table, name, time, **options):
    return tracekit.check(run, {table: {name: {"time": time}}}, **options).summary.budgets[0]


@pytest.mark.parametrize(
    ("table", "name", "microseconds"),
    [
        ("range", "forward", 600),
        ("range", "forward|layer", 600),
        ("range", r"layer \d+", 600),
        ("range", "layer 2", 200),
        ("range", r"step \d+", 650),
        ("range", "load", 99.999),
        ("kernel", "sgemm|update", 650),
        ("kernel_class", "matmul", 600),
    ],
)
def test_a_budget_on_a_name_bites_at_its_true_time(base, table, name, microseconds):
    statuses = [line(base, table, name, f"{limit}us").status for limit in (microseconds, microseconds - 1)]
    assert statuses == ["met", "broken"]


def test_a_budget_on_a_name_can_be_relative(base):
    slower = training(gemm=500)
    assert [line(slower, "range", name, "+10%", baseline=base).status for name in ("forward", "optimizer")] == [
        "broken",
        "met",
    ]


def test_a_pattern_that_matches_nothing_or_an_old_summary_is_undecided(base):
    missing = line(base, "range", "froward", "1s")
    assert missing.status == "undecided" and "forward" in missing.note
    assert line(base, "kernel", "flash", "1s").status == "undecided"
    released = ROOT / "tests" / "saved" / "1" / "steps.json"
    assert [line(released, table, "matmul", "1s").status for table in ("range", "kernel_class")] == ["undecided"] * 2
    assert tracekit.check(released, {"forbid": "full_precision"}).exit_status == 3


@pytest.mark.parametrize(
    ("budgets", "message"),
    [
        ({"kernel_class": {"matmull": {"time": "1ms"}}}, "Did you mean 'matmul'"),
        ({"range": {"(": {"time": "1ms"}}}, "not a regular expression"),
        ({"range": {"forward": {"tme": "1ms"}}}, "holds one limit"),
        ({"range": {"time": "1ms"}}, r"\[budget.range.NAME\]"),
        ({"ttft_p95": "1s"}, "Did you mean 'time_to_first_token_p95'"),
        ({"tpot_deadline": "1s"}, "an option, not a budget"),
    ],
)
def test_a_mistake_in_a_budget_says_how_to_write_it(base, budgets, message):
    with pytest.raises(tracekit.UsageError, match=message):
        tracekit.check(base, budgets)
