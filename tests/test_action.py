import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests import needs, sketch
from tracekit.simulate.noisy import noisy_loop

ACTION = yaml.safe_load((needs.ROOT / "action.yml").read_text())
GITHUB, GITLAB = re.findall(r"```yaml\n(.*?)```", (needs.ROOT / "docs" / "ci.md").read_text(encoding="utf-8"), re.S)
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

    assert lint(GITHUB) == ""
    assert 'input "basline" is not defined' in lint(GITHUB.replace("baseline:", "basline:"))


@pytest.mark.parametrize(
    ("capture", "status", "shown"),
    [("run.sqlite", 0, "1 of 1 budget met"), (ODD_NAME, 1, "Cause: kernel"), ("none", 2, "    tracekit: none")],
)
def test_the_actions_step_writes_the_job_summary_and_fails_with_the_gate(project, tmp_path, capture, status, shown):
    step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "gate")
    given = dict.fromkeys(step["env"], "") | {"CAPTURE": capture, "BASELINE": "baseline.json"}
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(needs.ROOT)}
    assert project(step["run"], **given, **runner, GITHUB_OUTPUT="outputs", GITHUB_STEP_SUMMARY="job.md") == status
    outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
    assert outputs["status"] == str(status) and shown in (tmp_path / "job.md").read_text()
    assert Path(outputs["folder"], "check.html").exists() == (status != 2) and not (tmp_path / "pwned").exists()


def test_the_gitlab_job_writes_what_it_uploads(project, tmp_path):
    job = yaml.safe_load(GITLAB)["performance"]
    assert project("\n".join(line for line in job["script"] if line.startswith("tracekit"))) == 0
    assert all(
        (tmp_path / name).exists() for name in [*job["artifacts"]["paths"], job["artifacts"]["reports"]["junit"]]
    )
