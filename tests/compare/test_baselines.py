"""A change in tracekit, or a fault in a capture, is never shown as a change in the program."""

import json

import msgspec
import pytest

import tracekit
from tests.needs import ROOT
from tests.sketch import Sketch, steady_steps
from tracekit.schema.capture import RunPhase

RELEASED = ROOT / "tests" / "saved" / "1"
MS = 1_000_000


def codes(found):
    return {warning.code for warning in found.warnings}


def rewritten(path, tmp_path, change):
    """A copy of a summary with `change` applied to each of its objects."""
    (copy := tmp_path / "changed.json").write_text(json.dumps(json.loads(path.read_text(), object_hook=change)))
    return copy


def test_a_released_summary_gains_its_kind_and_keeps_its_method():
    loaded = [tracekit.load_summary(RELEASED / f"{name}.json") for name in ("steps", "power")]
    assert [(summary.kind, summary.method) for summary in loaded] == [("report", 1), ("power", 1)]
    with pytest.raises(tracekit.InputError, match="not a run's summary"):
        tracekit.load_summary(RELEASED / "diff.json")


@pytest.mark.parametrize("side", ["tracekit", "the baseline"])
def test_a_term_that_only_one_side_has_changes_nothing(tmp_path, side):
    def change(part):
        """The side with the extra term has cut it out of `launch`."""
        terms = part.get("terms_ns")
        if terms and side == "the baseline":
            terms["scheduling"], terms["launch"] = terms["launch"], terms["dwell"]
        elif terms:
            launch, before = terms.pop("launch"), terms["host_pre"]
            terms["host_pre"] = (
                list(map(sum, zip(before, launch, strict=True))) if "block_size" in part else before + launch
            )
        return part

    baseline, capture = rewritten(RELEASED / "steps.json", tmp_path, change), RELEASED / "steps.sqlite.gz"
    report = tracekit.diff(baseline, capture)
    found = report.summary
    assert (found.verdict, found.moved, codes(found)) == ("unchanged", [], {"method_differs"})
    assert [term for term, change in found.terms_ns.items() if change.difference] == [] and report.to_html()
    assert tracekit.check(capture, {"launch_mean": "+5%"}, baseline=baseline).exit_status == 3
    assert tracekit.diff(baseline, RELEASED / "slower.sqlite.gz").exit_status == 1


def test_a_kernel_that_tracekit_now_counts_as_communication_has_not_moved(tmp_path):
    made = steady_steps(20, kernel="k")
    made.analyze().write_json(path := tmp_path / "before.json")
    found = tracekit.diff(path, made.analyze(communication=["k"])).summary
    assert (found.verdict, found.terms_ns["kernel"].difference) == ("unchanged", None)


def test_a_released_baseline_still_gates_and_names_only_kernels():
    found = tracekit.diff(RELEASED / "steps.json", RELEASED / "slower.sqlite.gz").summary
    assert found.verdict == "regression" and {move.kind for move in found.moved} <= {"kernel"}


def nested_ranges():
    made = steady_steps(20)
    for step in range(20):
        made.range("forward", 100 * step + 5, 100 * step + 58)
    return made


def test_a_capture_gets_its_baselines_ranges_and_selection(tmp_path):
    nested_ranges().analyze(request="forward", skip=3, scope="range").write_json(path := tmp_path / "base.json")
    found = tracekit.diff(path, nested_ranges().save()).summary
    assert (found.verdict, found.new[0].count, found.latency_p50.new, codes(found)) == ("unchanged", 17, 53, set())
    assert tracekit.diff(path, nested_ranges().save(), request=r"step \d+").summary.verdict == "inconclusive"


def test_a_result_in_memory_is_read_again_for_an_older_baseline():
    older = msgspec.structs.replace(nested_ranges().analyze(request="forward", scope="range").summary, method=1)
    assert tracekit.diff(older, nested_ranges().analyze()).summary.verdict == "unchanged"


def synchronised_steps(count=30):
    made = Sketch()
    for step in range(count):
        at = (2 + 4 * step) * MS
        made.range(f"step {step}", at, at + 3 * MS)
        made.kernel(at + MS // 10, at + MS // 5, at + 2 * MS)
        made.call("cudaDeviceSynchronize_v3020", at + MS // 5, at + 2 * MS + 5000)
    return made


def test_a_clock_offset_is_inconclusive():
    made = synchronised_steps()
    early = made.save(f"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = start - {MS}, end = end - {MS}")
    found = tracekit.diff(made.save(), early).summary
    assert found.verdict == "inconclusive" and "offset" in found.reasons[0]
    assert tracekit.check(early, {"latency_p50": "1s", "forbid": ["late_host"]}).exit_status == 3


@pytest.mark.parametrize(("steps", "verdict"), [(30, "inconclusive"), (300, "unchanged")])
def test_damage_is_inconclusive_once_it_touches_one_step_in_a_hundred(steps, verdict):
    made = synchronised_steps(steps)
    damaged = made.save("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = 0, end = 0 WHERE rowid = 15")
    found = tracekit.diff(made.save(), damaged).summary
    assert found.verdict == verdict and "damaged_records" in codes(found)


def test_a_new_summary_of_one_phase_is_not_set_against_an_old_one_of_two():
    made, at = Sketch(), 0
    for length in [3 * MS] * 20 + [MS] * 20:
        for name in ("a", "b"):
            made.kernel(at, at + 1000, at := at + length, name)
    phased = made.analyze(window="0s:121ms").summary
    whole = made.analyze().summary
    older = msgspec.structs.replace(whole, method=1, run_phases=[], coverage=None)
    elsewhere = RunPhase(120 * MS, 160 * MS, 40 * MS, repeats=20, chosen=False)
    newer = msgspec.structs.replace(phased, run_phases=[*phased.run_phases, elsewhere])
    assert older.requests.count > newer.requests.count
    assert "Give the capture" in tracekit.diff(older, newer).summary.reasons[0]
