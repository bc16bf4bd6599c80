"""The few calls to GitHub's REST API that the action makes."""

import io
import itertools
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

_PAGE_SIZE = 100
_TIMEOUT_S = 60
_LONGEST_COMMENT = 65_536


@dataclass(frozen=True)
class Repository:
    api_url: str
    # As OWNER/NAME.
    name: str
    token: str

    def newest_artifact(self, name: str, branch: str, current_run: str) -> dict[str, Any] | None:
        """From an earlier run on a branch of this repository. A fork's branch of the same name does not count."""
        for page in self._pages("actions/artifacts", "artifacts", name=name):
            usable = [artifact for artifact in page if _is_from_branch(artifact, branch, current_run)]
            if usable:
                return max(usable, key=lambda artifact: artifact["created_at"] or "")
        return None

    def read_artifact(self, artifact: dict[str, Any], member: str) -> bytes | None:
        """One file of the artifact, or None if it has none of that name."""
        with zipfile.ZipFile(io.BytesIO(self._call("GET", f"actions/artifacts/{artifact['id']}/zip"))) as archive:
            return archive.read(member) if member in archive.namelist() else None

    def keep_comment(self, pull_request: str, marker: str, text: str) -> None:
        """Updates the comment that starts with the marker, or else writes it."""
        body = {"body": f"{marker}\n{text}"[:_LONGEST_COMMENT]}
        comments = f"issues/{pull_request}/comments"
        for comment in itertools.chain.from_iterable(self._pages(comments)):
            if comment.get("body", "").startswith(marker):
                self._call("PATCH", f"issues/comments/{comment['id']}", body)
                return
        self._call("POST", comments, body)

    def _pages(self, path: str, key: str | None = None, **query: str) -> Iterator[list[dict[str, Any]]]:
        for number in itertools.count(1):
            answer = json.loads(
                self._call("GET", f"{path}?{urlencode(query | {'per_page': _PAGE_SIZE, 'page': number})}")
            )
            page = answer[key] if key else answer
            yield page
            if len(page) < _PAGE_SIZE:
                return

    def _call(self, method: str, path: str, body: object = None) -> bytes:
        request = Request(
            f"{self.api_url}/repos/{self.name}/{path}",
            data=None if body is None else json.dumps(body).encode(),
            headers={"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
            method=method,
        )
        # A download is redirected to a storage host, which must not get the token.
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urlopen(request, timeout=_TIMEOUT_S) as response:
            return response.read()


def _is_from_branch(artifact: dict[str, Any], branch: str, current_run: str) -> bool:
    run = artifact.get("workflow_run") or {}
    return (
        not artifact["expired"]
        and run.get("head_branch") == branch
        and run.get("head_repository_id") == run.get("repository_id")
        and str(run.get("id")) != current_run
    )
