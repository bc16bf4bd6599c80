"""The gate of action.yml. Inputs arrive in the environment, so that no file name is ever read as shell code."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from http.client import HTTPException
from pathlib import Path

from github_api import Repository

from tracekit.api.settings import command_config
from tracekit.core.errors import TracekitError
from tracekit.read.listing import is_summary_file

BAD_INPUT = 2
_LONGEST_MATRIX_NAME = 60
# A refused or broken call to GitHub. Uncaught, it would end the step with the status of a regression.
_API_ERRORS = (OSError, ValueError, HTTPException)


def given(name: str) -> str:
    return os.environ.get(name, "")


def flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]


def artifact_name() -> str:
    """Each job of a matrix needs a name of its own, which is the same in every run."""
    matrix = json.loads(given("MATRIX") or "null")
    if given("ARTIFACT") or not matrix or given("MATRIX_JOBS") == "1":
        return given("ARTIFACT") or "tracekit"
    values = re.sub(r"[^\w.]+", "-", " ".join(str(matrix[key]) for key in sorted(matrix)), flags=re.ASCII).strip("-")
    digest = hashlib.sha256(json.dumps(matrix, sort_keys=True).encode()).hexdigest()[:6]
    return f"tracekit-{values[:_LONGEST_MATRIX_NAME]}-{digest}"


class Job:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tracekit-", dir=given("RUNNER_TEMP")))
        self.artifact = artifact_name()
        self.repository = Repository(given("GITHUB_API_URL"), given("GITHUB_REPOSITORY"), given("TOKEN"))
        # Paragraphs of Markdown that come before the reports.
        self.notes: list[str] = []

    def fail(self, message: str) -> None:
        print(message, file=sys.stderr)
        # Indented, an error shows as plain text.
        self.notes.append(textwrap.indent(message, "    "))
        (self.folder / "errors.txt").write_text(message, encoding="utf-8")

    def tracekit(self, command: str, *arguments: str) -> int:
        outputs = flags(output=self.folder / f"{command}.html", markdown=self.folder / f"{command}.md")
        words = [command, *outputs, *flags(config=given("CONFIG")), *arguments, "--", given("CAPTURE")]
        run = subprocess.run([sys.executable, "-m", "tracekit", *words], stderr=subprocess.PIPE, text=True)
        if run.stderr:
            self.fail(run.stderr)
        return run.returncode

    def report(self) -> int:
        """Leaves summary.json, which is the next run's baseline."""
        summary = self.folder / "summary.json"
        capture = Path(given("CAPTURE"))
        if capture.is_file() and is_summary_file(capture):
            shutil.copyfile(capture, summary)
            return 0
        commit = given("GITHUB_SHA") and f"commit={given('GITHUB_SHA')[:12]}"
        return self.tracekit("report", *flags(json=summary, label=commit))

    def fetch_baseline(self) -> Path | None:
        branch = given("GITHUB_BASE_REF") or given("GITHUB_REF_NAME")
        artifact = self.repository.newest_artifact(self.artifact, branch, given("GITHUB_RUN_ID"))
        summary = artifact and self.repository.read_artifact(artifact, "summary.json")
        if not artifact or not summary:
            message = (
                f"There is no baseline yet: the last run on `{branch}` left no summary in an artifact "
                f"`{self.artifact}`, so nothing was compared. Run this job on pushes to that branch too."
            )
            print(f"::notice::{message}")
            self.notes.append(message)
            return None
        self.notes.append(f"The baseline is commit {artifact['workflow_run']['head_sha'][:12]} of `{branch}`.")
        path = self.folder / "baseline.json"
        path.write_bytes(summary)
        return path

    def gate(self) -> int:
        if status := self.report():
            return status
        baseline: object = given("BASELINE")
        if not baseline and given("FETCH_BASELINE") == "true":
            try:
                baseline = self.fetch_baseline()
            except (*_API_ERRORS, zipfile.BadZipFile) as error:
                self.fail(f"The baseline could not be fetched ({error}). The job needs the permission actions: read.")
                return BAD_INPUT
            if not baseline and not has_budgets():
                return 0
        outputs = flags(json=self.folder / "check.json", junit=self.folder / "junit.xml")
        # The capture itself is checked, so that its units of work can be chosen as the baseline's were.
        return self.tracekit(
            "check", *outputs, *flags(baseline=baseline, budgets=given("BUDGETS"), threshold=given("THRESHOLD"))
        )

    def publish(self) -> None:
        pages = [self.folder / "check.md", self.folder / "report.md"]
        text = "\n\n".join([*self.notes, *(page.read_text(encoding="utf-8") for page in pages if page.exists())])
        append("GITHUB_STEP_SUMMARY", text)
        if given("COMMENT") == "true" and given("PULL_REQUEST"):
            try:
                self.repository.keep_comment(given("PULL_REQUEST"), f"<!-- {self.artifact} -->", text)
            except _API_ERRORS as error:
                # A fork's token cannot write, and that must not decide the gate.
                print(
                    f"::warning::No comment was written ({error}). The job needs the permission pull-requests: write."
                )


def has_budgets() -> bool:
    try:
        return bool(given("BUDGETS") or command_config(Path(given("CONFIG")) if given("CONFIG") else None).budget)
    except TracekitError:
        # The check will say what is wrong with the file.
        return True


def append(variable: str, text: str) -> None:
    with Path(given(variable)).open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")


def main() -> int:
    job = Job()
    append("GITHUB_OUTPUT", f"folder={job.folder}\nartifact={job.artifact}")
    status = job.gate()
    job.publish()
    append("GITHUB_OUTPUT", f"status={status}")
    return status


if __name__ == "__main__":
    sys.exit(main())
