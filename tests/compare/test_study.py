import json

import pytest

import tracekit
from tests.sketch import Sketch
from tracekit.simulate.logs import long_run
from tracekit.simulate.studies import study_files


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    (folder / "data").mkdir()
    for name, content in study_files().items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def edited(folder):
    def run(name, old="", new=""):
        text = (folder / f"{name}.toml").read_text()
        assert old in text
        (path := folder / "edited.toml").write_text(text.replace(old, new))
        return tracekit.study(path).summary

    return run


def open_claims(record):
    return {claim.name: claim.status for claim in record.claims if claim.status != "supported"}


def test_the_batch_study_picks_8_and_rejects_16_on_the_deadline(edited):
    study = edited("batch")
    small, chosen, _, large = study.runs
    assert (study.choice, open_claims(small), open_claims(large)["deadline"]) == (
        "batch_size 8",
        {"goodput": "violated"},
        "violated",
    )
    assert large.ceiling_per_s > chosen.ceiling_per_s == pytest.approx(717.49, abs=0.01)
    record = study.adoption
    assert (record.verdict, len(record.claims), round(record.outage_ns / 1e9)) == ("approved", 7, 74)
    assert (round(record.fallback_capacity_share, 2), round(record.fallback_carried_share, 2)) == (0.18, 0.16)


def test_the_power_study_rejects_the_most_frugal_cap_on_goodput(cli, folder):
    study = json.loads(cli("study", folder / "power-cap.toml", "--json", "-").stdout)
    frugal = min(study["runs"], key=lambda run: run["joules_per_success"])
    assert [claim["name"] for claim in frugal["claims"] if claim["status"] == "violated"] == ["goodput"]
    assert (frugal["name"], study["choice"], study["adoption"]["verdict"]) == (
        "power_cap_w 150",
        "power_cap_w 200",
        "missing_evidence",
    )


def test_a_fast_kernel_in_a_slower_request_names_what_ate_the_gain(edited):
    offload = edited("size").offload
    usual = offload.sizes[2]
    assert (usual.cpu_compute_ns, usual.kernel_ns, list(usual.overheads_ns)[:3]) == (
        27.6e6,
        4e6,
        ["transfer_in", "transfer_out", "host"],
    )
    assert (
        usual.gpu_ns - usual.cpu_ns == sum(usual.overheads_ns.values()) - 23.6e6
        and "yet the request gets slower" in usual.reason
    )
    assert [one.verdict for one in offload.sizes] == ["stay_on_cpu"] * 3 + ["offload"] * 2
    # 23.6 ms saved, times the cube of the scale, meets 25.8 ms added, times its square.
    assert offload.time_crossovers[0].size == pytest.approx(1024 * 25.8 / 23.6, rel=0.02)
    assert offload.time_crossovers[0].size < offload.energy_crossovers[0].size < 2048


@pytest.mark.parametrize(
    ("old", "new", "verdict", "claims"),
    [
        ('"15%"', '"50%"', "rejected", {"fallback": "violated"}),
        ("hourly_cost = 1.95", "", "missing_evidence", {"cost": "missing_evidence"}),
        ('power = "data/soak.power.csv.gz"', "", "missing_evidence", {"settled energy": "missing_evidence"}),
        (
            'choose = "smallest"',
            'adopt = "batch_size 16"',
            "rejected",
            {"objective": "violated", "tenants": "violated"},
        ),
    ],
)
def test_a_record_with_a_gap_or_a_violation_is_not_approved(edited, old, new, verdict, claims):
    record = edited("batch", old, new).adoption
    assert record.verdict == verdict and claims.items() <= open_claims(record).items()


def test_missing_evidence_is_never_chosen_and_headroom_moves_the_choice(edited):
    assert edited("power-cap", "[objective]", "[objective]\nquality = 0.9").choice is None
    assert edited("power-cap", "[objective]", '[objective]\nheadroom = "4%"').choice == "power_cap_w 250"


def test_a_cpu_log_against_a_saved_summary(folder, tmp_path):
    data = folder / "data"
    tracekit.analyze(data / "batch-8.sqlite.gz", deadline="35ms").write_json(tmp_path / "gpu.json")
    (tmp_path / "cpu.csv").write_bytes(long_run(0.2, {0: 122}, 235)[1])
    text = '[objective]\ndeadline = "{}"\ngoodput = 580\n'
    text += '[[run]]\nsummary = "gpu.json"\n[[run]]\npath = "cpu"\nrequest_log = "cpu.csv"\n'
    (path := tmp_path / "s.toml").write_text(text.format("35ms"))
    study = tracekit.study(path).summary
    assert (study.choice, study.offload.sizes[0].verdict) == ("gpu.json", "offload")
    path.write_text(text.format("30ms"))
    assert open_claims(tracekit.study(path).summary.runs[0]) == {"goodput": "missing_evidence"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("goodput =", "godput =", "objective: there is no option 'godput'. Did you mean 'goodput'"),
        ("request_log =", "requests_log =", "run 1: .* Did you mean 'request_log'"),
        ("= 200", "= 150", "of its own"),
        ("cap-200.requests", "none", "none.csv.gz: no such file"),
        ("simulated = true", 'vary = "cap"', "power_cap_w"),
    ],
)
def test_mistakes_name_their_place(edited, old, new, message):
    with pytest.raises(tracekit.TracekitError, match=message):
        edited("power-cap", old, new)


def test_a_host_that_runs_ahead_does_not_make_the_gpu_slow(tmp_path):
    cpu, gpu = Sketch(), Sketch()
    for step in range(100):
        cpu.range("iter", 2000 * step, 2000 * step + 2000)
        gpu.range("iter", 2 * step, 2 * step + 2)
        gpu.kernel(2 * step, 200 * step, 200 * step + 200)
    runs = {"cpu": cpu.save(), "gpu": gpu.save()}
    text = "".join(
        f"[[run]]\nname='{name}'\npath='{name}'\nparameters={{n=1}}\ncapture='{path}'\n" for name, path in runs.items()
    )
    (path := tmp_path / "study.toml").write_text(text)
    study = tracekit.study(path).summary
    [size] = study.offload.sizes
    assert (study.choice, size.verdict, size.end_to_end_speedup) == ("gpu", "offload", pytest.approx(10))


def test_requests_that_fail_miss_the_deadline(tmp_path):
    rows = "".join(f"{at},{at + 0.5},{'timeout' if at % 5 else 'ok'}\n" for at in range(100))
    (tmp_path / "log.csv").write_text("start,end,status\n" + rows)
    (path := tmp_path / "study.toml").write_text(
        "[objective]\ndeadline='1s'\n[[run]]\nname='a'\nrequest_log='log.csv'\n"
    )
    assert open_claims(tracekit.study(path).summary.runs[0]) == {"deadline": "violated"}


def test_a_token_server_is_held_to_ttft_and_tpot(tmp_path):
    def log(name, first_token, end):
        rows = "".join(f"{at},{at + end},{at + first_token},11\n" for at in range(40))
        (tmp_path / f"{name}.csv").write_text("start_s,end_s,first_token_s,tokens\n" + rows)
        return f"[[run]]\nname='{name}'\nrequest_log='{name}.csv'\n"

    # Ten later tokens take 40 ms, 20 ms and 70 ms each.
    runs = log("good", 0.1, 0.5) + log("late", 0.6, 0.8) + log("slow", 0.1, 0.8)
    (path := tmp_path / "study.toml").write_text("[objective]\nttft_deadline='500ms'\ntpot_deadline='50ms'\n" + runs)
    study = tracekit.study(path).summary
    assert list(map(open_claims, study.runs)) == [{}, {"ttft_deadline": "violated"}, {"tpot_deadline": "violated"}]
    assert (study.choice, [run.goodput_per_s > 0 for run in study.runs]) == ("good", [True, False, False])


def test_host_energy_makes_a_cpu_run_comparable_and_its_part_is_shown(tmp_path):
    def power(name, column, watts):
        (tmp_path / name).write_text(f"time_s,{column}\n" + "".join(f"{at},{watts}\n" for at in range(41)))

    power("gpu.csv", "gpu_power_w", 300)
    power("host.csv", "cpu_power_w", 100)
    (tmp_path / "log.csv").write_text("start_s,end_s\n" + "".join(f"{at},{at + 1}\n" for at in range(40)))
    text = "[options]\nrequest_log='log.csv'\n[[run]]\nname='cpu'\npath='cpu'\npower='host.csv'\n[[run]]\nname='gpu'\n"
    (path := tmp_path / "study.toml").write_text(text + "power=['gpu.csv', 'host.csv']\n")
    report = tracekit.study(path)
    assert report.summary.runs[1].joules_per_success_parts == pytest.approx({"gpu": 300, "host": 100})
    assert report.summary.offload.sizes[0].energy_ratio == pytest.approx(100 / 400)
    assert "GPU 300 J, host 100 J" in report.to_markdown()
    path.write_text(text + "power='gpu.csv'\n")
    assert tracekit.study(path).summary.offload.sizes[0].energy_ratio is None


def test_a_boundary_names_its_log_by_the_same_path_as_power_does(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "meter.csv").write_text("time_s,watts\n" + "".join(f"{at},400\n" for at in range(41)))
    (tmp_path / "log.csv").write_text("start_s,end_s\n" + "".join(f"{at},{at + 1}\n" for at in range(40)))
    text = "[[run]]\nrequest_log='log.csv'\npower='data/meter.csv'\nboundary='data/meter.csv=system'\n"
    (path := tmp_path / "study.toml").write_text(text)
    assert tracekit.study(path).summary.runs[0].energy_boundary == "system"
