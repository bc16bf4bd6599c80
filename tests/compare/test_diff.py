import functools
import json
import subprocess
import sys

import pytest
from junitparser import Error, Failure, JUnitXml

import tracekit
from scripts.gate_rates import rates
from tests import needs, sketch
from tests.sketch import IN, Sketch, steady_steps
from tracekit.simulate.noisy import noisy_loop
from tracekit.simulate.orchid import orchid
from tracekit.simulate.recording import Call


def loop(kernels, pauses=(10,), name="step {}", kernel="k", calls=1):
    """A step for each kernel time: 10 of host_pre, the kernels, and then a pause outside the range."""
    made, at = Sketch(), 0
    for step, length in enumerate(kernels):
        end = at + 10 + calls * length
        made.range(name.format(step), at, end)
        for call in range(calls):
            made.kernel(at + 5 + call, at + 10 + call * length, at + 10 + (call + 1) * length, kernel)
        at = end + pauses[step % len(pauses)]
    return made.analyze()


def compare(base, new, **options):
    return tracekit.diff(base, new, **options).summary


def test_the_real_regression_is_in_the_gaps_and_reverses(cli):
    before, after = map(needs.real_capture, ("mfu-2proc-before", "mfu-2proc-after"))
    run = cli("diff", before, after, "--json", "-")
    found = json.loads(run.stdout)
    assert (run.exit_code, found["verdict"], found["cause"]["term"]) == (1, "regression", "host_gap")
    assert found["cycle"]["change"] == pytest.approx(0.13, abs=0.02)
    back = cli("diff", after, before)
    assert back.exit_code == 0 and "Improvement" in back.stdout


def test_an_alternating_cycle_still_shows_the_hosts_gain(real):
    found = compare(real("mnist-1-baseline"), real("mnist-2-firstopt"))
    assert (found.verdict, found.cause.figure, found.cause.term) == ("improvement", "cycle", "host")
    assert found.cause.detail == "Data loading"


@pytest.mark.parametrize(
    "name", ["trtexec-vgg16", "mfu-2proc-before", "mnist-2-firstopt", "nccl-ddp-dali", "windows-cuda"]
)
def test_a_capture_tiled_twice_is_unchanged(real, tmp_path, name):
    tile = [
        sys.executable,
        needs.SHARED / "tools" / "tile-capture",
        needs.real_capture(name),
        tmp_path / "x.sqlite",
        "2",
    ]
    subprocess.run(tile, check=True, capture_output=True)
    assert compare(real(name), tmp_path / "x.sqlite").verdict == "unchanged"


@pytest.mark.parametrize("pair", [("mfu-2proc-before", "mfu-2proc-after"), ("mnist-1-baseline", "mnist-2-firstopt")])
def test_saved_summaries_give_what_their_captures_do(real, tmp_path, pair):
    paths = [tmp_path / f"{name}.json" for name in pair]
    for name, path in zip(pair, paths, strict=True):
        real(name).write_json(path)
    saved, direct = compare(*paths), compare(*map(real, pair))
    saved.command = direct.command
    assert saved == direct


def test_the_gate_is_rarely_wrong_on_noisy_runs():
    counts = rates(8)
    assert (counts["equal pairs that fail"], counts["with the right term"]) == (0, 8)


def test_exact_figures_and_the_threshold():
    base, new = loop([80] * 20), loop([88] * 20)
    found = compare(base, new)
    assert (found.cycle.base, found.cycle.new, found.cycle.change) == (100, 108, 0.08)
    assert (found.verdict, found.cause.term, found.cause.detail, found.cause.difference_ns) == (
        "regression",
        "kernel",
        "k",
        8,
    )
    assert compare(base, new, threshold="10%").verdict == "unchanged"


def test_one_long_pause_is_no_regression_and_a_slower_beat_is():
    assert compare(loop([80] * 60), loop([80] * 60, [10] * 30 + [5000] + [10] * 30)).verdict == "unchanged"
    found = compare(loop([80] * 60, (10, 10, 1000)), loop([80] * 60, (10, 10, 1300)))
    assert (found.verdict, found.cause.term) == ("regression", "host")
    assert found.cycle.change == pytest.approx(100 / 430, abs=0.01)


def test_a_tail_alone_can_fail_the_gate():
    found = compare(loop([80] * 200), loop(([80] * 9 + [120]) * 20))
    assert (found.verdict, found.cause.figure, found.cause.term) == ("regression", "latency_p95", "kernel")


def test_time_per_call_is_told_from_calls_per_request_and_new_from_gone():
    (more,) = compare(loop([80] * 20), loop([80] * 20, calls=2)).operations
    assert (more.time_per_call_ns.change, more.calls_per_request.change) == (0, 1)
    renamed = compare(loop([80] * 20), loop([80] * 20, kernel="fused")).operations
    assert {one.name: one.status for one in renamed} == {"k": "gone", "fused": "new"}


def test_repeats_show_noise_that_single_runs_cannot():
    base, new = ([loop([length] * 20) for length in lengths] for lengths in ((80, 100, 60), (88, 68, 108)))
    assert compare(base[0], new[0]).verdict == "regression"
    found = compare(base, new)
    assert found.verdict == "unchanged" and "too_noisy" in {one.code for one in found.warnings}


def test_a_large_change_that_noise_could_explain_is_no_pass(real):
    found = compare(real("mfu-2proc-before", skip=3), real("mfu-2proc-after", skip=3))
    assert found.cycle.change > 0.15 and found.verdict == "inconclusive" and "noise could explain" in found.reasons[0]


def test_the_cycle_does_not_gate_when_arrivals_set_it():
    busy, quiet = (loop([80] * 20, (pause,), "request {}") for pause in (500, 900))
    found = compare(busy, quiet)
    assert (found.verdict, found.cycle.gates, found.cycle.counts) == ("unchanged", False, True)
    assert compare(busy, quiet, cycle="gate").verdict == "regression"
    assert compare(*(sketch.analyze(orchid(64, seed)) for seed in (1, 2))).cycle.why_not == "arrivals set it"


def test_bytes_and_a_different_gpu_are_reported():
    def copying(size, *statements):
        made = steady_steps(12)
        for step in range(12):
            made.copy(IN, 100 * step + 2, 100 * step + 4, 100 * step + 9, size)
        return made.save(*statements)

    found = compare(copying(1000), copying(3000, "UPDATE TARGET_INFO_GPU SET name = 'Other'"))
    assert found.bytes_per_request["transfer_in"].change == 2
    assert {"gpu_differs", "work_differs"} <= {one.code for one in found.warnings}


def test_energy_is_compared_per_success(tmp_path):
    samples = needs.ROOT / "sample_traces"
    header, *rows = (samples / "orchid.power.csv").read_text().splitlines()
    doubled = [f"{row.rpartition(',')[0]},{2 * float(row.rpartition(',')[2])}" for row in rows]
    (tmp_path / "twice.csv").write_text("\n".join([header, *doubled]) + "\n")
    capture = samples / "orchid.sqlite"
    found = compare(capture, capture, base_power=samples / "orchid.power.csv", power=tmp_path / "twice.csv")
    assert found.energy_per_success_j.change == pytest.approx(1) and found.energy_per_success_j.counts


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (lambda: steady_steps(9).save(), "needs 10"),
        (lambda: steady_steps(20, name="epoch {}").save(), "units of work differ"),
        (lambda: steady_steps(20).save("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL"), "failed capture"),
    ],
)
def test_what_cannot_be_compared_is_never_a_pass(cli, other, reason):
    run = cli("diff", steady_steps(20).save(), other(), "--junit", "junit.xml")
    assert run.exit_code == 3 and reason in " ".join(run.stdout.split())
    (case,) = next(iter(JUnitXml.fromfile("junit.xml")))
    assert isinstance(case.result[0], Error)


def test_folders_hold_repeats_and_every_output_is_the_same_twice(cli, tmp_path):
    for side, slower in (("a", None), ("b", "transfer_in")):
        (tmp_path / side).mkdir()
        for seed in range(3):
            sketch.analyze(noisy_loop(seed, slower, 0.3, 40)).write_json(tmp_path / side / f"{seed}.json")
    outputs = {"-o": "d.html", "--json": "d.json", "--markdown": "d.md", "--junit": "d.xml"}

    def written():
        assert cli("diff", "a", "b/*.json", *functools.reduce(tuple.__add__, outputs.items())).exit_code == 1
        return [(tmp_path / name).read_bytes() for name in outputs.values()]

    page, text, comment, _ = first = written()
    assert first == written() and len(json.loads(text)["base"]) == 3 and len(comment) < 4000 and b"simulated" in page
    failures = [
        case for case in next(iter(JUnitXml.fromfile("d.xml"))) if any(isinstance(r, Failure) for r in case.result)
    ]
    assert "Cause: transfer_in" in failures[0].result[0].message


def test_a_flag_that_a_saved_summary_cannot_obey_is_named(tmp_path):
    steady_steps(20).analyze(skip=2).write_json(path := tmp_path / "s.json")
    assert compare(path, path, skip=2).warnings == []
    assert "without --skip 3" in compare(path, path, skip=3).warnings[0].message


def test_stalls_that_recur_fail_the_gate_and_a_few_do_not():
    base = loop([80] * 2000)
    stalling = compare(base, loop([80] * 2000, pauses=[10] * 100 + [20_010] + [10] * 99))
    assert (stalling.verdict, stalling.cause.term) == ("regression", "host")
    assert stalling.cycle_mean.change == pytest.approx(1, rel=0.01)
    assert compare(base, loop([80] * 2000, pauses=[10] * 500 + [90_000] + [10] * 499)).verdict == "unchanged"


def test_a_slow_three_percent_fails_the_gate_though_p95_misses_it():
    found = compare(loop([90] * 1000), loop([2090 if step % 33 == 5 else 90 for step in range(1000)]), cycle="ignore")
    assert (found.verdict, found.cause.figure, found.cause.term) == ("regression", "latency_mean", "kernel")
    assert (found.latency_p95.change, found.latency_mean.change) == pytest.approx((0, 0.62))


def test_a_token_servers_load_is_no_regression():
    def server(lull, members=8):
        made = steady_steps(60, f"execute_context_0(0)_generation_{members}({members})", cycle=60 + lull)
        made.recording.os_calls += [Call(one.end, one.end + lull, 1, 1, "poll", 0) for one in made.recording.ranges]
        return made.analyze()

    assert compare(server(10**6), server(3 * 10**6)).verdict == "unchanged"
    assert "work_differs" in {one.code for one in compare(server(100), server(100, 16)).warnings}
