import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml

from tests import needs, sketch
from tests.github_mock import TOKEN, GitHubMock
from tracekit.simulate.noisy import noisy_loop

ACTION = yaml.safe_load((needs.ROOT / "action.yml").read_text())
GITHUB, GITHUB_TREND, GITLAB = re.findall(
    r"```yaml\n(.*?)```", (needs.ROOT / "docs" / "ci.md").read_text(encoding="utf-8"), re.S
)
ODD_NAME = "new $(touch pwned) run.sqlite"


@pytest.fixture
def project(tmp_path):
    """A checkout with a baseline, an equal capture and a slower one, and tracekit on the PATH."""
    sketch.analyze(noisy_loop(1, steps=40)).write_json(tmp_path / "baseline.json")
    shutil.copy(sketch.save(noisy_loop(1, steps=40)), tmp_path / "run.sqlite")
    shutil.copy(sketch.save(noisy_loop(1, "kernel", 0.5, 40)), tmp_path / ODD_NAME)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return lambda script, **extra: (
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment | extra).returncode
    )


def test_actionlint_accepts_the_action_its_steps_and_the_documented_workflow(tmp_path):
    for folder in (".git", ".github/workflows", "tracekit"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(needs.ROOT / "action.yml", tmp_path / "tracekit")
    # actionlint reads steps only in workflows.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"gate": job}})
    (tmp_path / ".github/workflows/steps.yml").write_text(steps)

    def lint(workflow):
        (tmp_path / ".github/workflows/docs.yml").write_text(workflow)
        return subprocess.run([needs.actionlint(), "-no-color"], cwd=tmp_path, capture_output=True, text=True).stdout

    assert lint(GITHUB) == lint(GITHUB_TREND) == ""
    assert 'input "fetch-basline" is not defined' in lint(GITHUB.replace("baseline:", "basline:"))


@pytest.fixture
def github():
    with GitHubMock() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def action(project, github, tmp_path):
    """Runs the action's step for a pull request. Gives its status, its outputs and the job summary."""
    step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "gate")
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(needs.ROOT), "no_proxy": "127.0.0.1"}
    runner |= {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "team/project", "GITHUB_BASE_REF": "main"}
    runner |= {"GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "job.md", "GITHUB_RUN_ID": "999"}

    def run(**inputs):
        (tmp_path / "job.md").write_text("")
        given = dict.fromkeys(step["env"], "") | {"CAPTURE": "run.sqlite", "TOKEN": TOKEN, "PULL_REQUEST": "5"}
        assert set(inputs) <= set(given)
        status = project(step["run"], **(given | inputs), **runner)
        outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
        assert outputs["status"] == str(status)
        return status, outputs, (tmp_path / "job.md").read_text()

    return run


@pytest.mark.parametrize(
    ("capture", "status", "shown"),
    [
        ("run.sqlite", 0, "Verdict: Unchanged"),
        (ODD_NAME, 1, "Regression"),
        ("none", 2, "    tracekit: none"),
        (".", 2, "is a folder"),
    ],
)
def test_the_step_writes_the_job_summary_and_fails_with_the_gate(action, tmp_path, capture, status, shown):
    found, outputs, summary = action(CAPTURE=capture, BASELINE="baseline.json")
    assert (found, outputs["artifact"]) == (status, "tracekit") and shown in summary
    assert Path(outputs["folder"], "check.html").exists() == (status != 2) and not (tmp_path / "pwned").exists()


def test_the_baseline_is_the_target_branchs_last_run(action, github, tmp_path):
    github.add_artifact("an older run")
    github.add_artifact((tmp_path / "baseline.json").read_text())
    github.add_artifact("expired", expired=True)
    github.add_artifact("of a fork's main", repository=7)
    github.add_artifact("of another job", name="other")
    for _ in range(120):
        github.add_artifact("of another pull request", branch="feature")
    status, _, summary = action(CAPTURE=ODD_NAME, FETCH_BASELINE="true")
    assert status == 1 and "commit 000200020002 of `main`" in summary


def test_with_no_baseline_yet_it_says_so_and_still_holds_the_budgets(action, tmp_path):
    status, outputs, summary = action(FETCH_BASELINE="true")
    assert status == 0 and "no baseline yet" in summary and Path(outputs["folder"], "summary.json").exists()
    (tmp_path / "tracekit.toml").write_text('[budget]\nlatency_p50 = "1us"\n')
    assert action(FETCH_BASELINE="true")[0] == 1


def test_a_baseline_that_cannot_be_fetched_does_not_pass(action):
    status, _, summary = action(FETCH_BASELINE="true", TOKEN="revoked")
    assert status == 2 and "actions: read" in summary


def test_each_job_of_a_matrix_keeps_one_comment_and_an_artifact_of_its_own(action, github):
    github.comments += [{"id": number, "body": "Looks good"} for number in range(100)]
    jobs = [('{"gpu": "a100"}', "run.sqlite"), ('{"gpu": "h100/80"}', "run.sqlite"), ('{"gpu": "a100"}', ODD_NAME)]
    names = [
        action(CAPTURE=capture, BASELINE="baseline.json", COMMENT="true", MATRIX=matrix, MATRIX_JOBS="2")[1]["artifact"]
        for matrix, capture in jobs
    ]
    assert names[0] == names[2] != names[1] and re.fullmatch(r"tracekit-h100-80-\w+", names[1])
    assert ["Regression" in comment["body"] for comment in github.comments[100:]] == [True, False]


def test_a_comment_that_cannot_be_written_does_not_decide_the_gate(action, github):
    github.can_write = False
    assert action(BASELINE="baseline.json", COMMENT="true")[0] == 0 and github.comments == []


@pytest.mark.parametrize("name", ["performance", "trend"])
def test_the_gitlab_jobs_write_what_they_upload(project, tmp_path, name):
    """With no GPU, a report on a simulated capture stands in for the recording."""
    job = yaml.safe_load(GITLAB)[name]
    script = re.sub(r"record -o run(.*) -- .*", r"report run.sqlite\g<1>", "\n".join(job["script"]))
    assert project(script, CI_COMMIT_SHORT_SHA="abc123", CI_PIPELINE_ID="1") == 0
    uploads = [*job["artifacts"]["paths"], *job["artifacts"].get("reports", {}).values()]
    assert [name for name in uploads if not (tmp_path / name).exists()] == []
