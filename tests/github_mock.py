"""A local mock of the four calls of GitHub's REST API that the action uses.

Paths, parameters, statuses and fields follow GitHub's OpenAPI description (the npm package @octokit/openapi, 24.0.0).
"""

import io
import json
import re
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "a-made-up-token"
REPOSITORY_ID = 42


class GitHubMock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.artifacts, self.archives, self.comments = [], {}, []
        self.can_write = True

    def add_artifact(self, summary, name="tracekit", branch="main", expired=False, repository=REPOSITORY_ID):
        number = len(self.artifacts) + 1
        run = {"id": number, "repository_id": REPOSITORY_ID, "head_repository_id": repository}
        run |= {"head_branch": branch, "head_sha": f"{number:04}" * 10}
        created = f"2026-01-01T00:{number // 60:02}:{number % 60:02}Z"
        self.artifacts.insert(
            0, {"id": number, "name": name, "expired": expired, "created_at": created, "workflow_run": run}
        )
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("summary.json", summary)
        self.archives[number] = archive.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, content, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def route(self):
        github, url = self.server, urlsplit(self.path)
        query, call = dict(parse_qsl(url.query)), f"{self.command} {url.path.removeprefix('/repos/team/project/')}"
        size = min(int(query.get("per_page", 30)), 100)
        page = slice((int(query.get("page", 1)) - 1) * size, int(query.get("page", 1)) * size)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))

        if match := re.fullmatch(r"GET /storage/(\d+)", call):
            # The storage host refuses GitHub's token.
            return self.answer(400 if "Authorization" in self.headers else 200, github.archives[int(match[1])])
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.answer(401, {"message": "Bad credentials"})
        if self.command != "GET" and not github.can_write:
            return self.answer(403, {"message": "Resource not accessible by integration"})
        if call == "GET actions/artifacts":
            named = [artifact for artifact in github.artifacts if query.get("name") in (None, artifact["name"])]
            return self.answer(200, {"total_count": len(named), "artifacts": named[page]})
        if match := re.fullmatch(r"GET actions/artifacts/(\d+)/zip", call):
            return self.answer(302, b"", Location=f"{github.url}/storage/{match[1]}")
        if call == "GET issues/5/comments":
            return self.answer(200, github.comments[page])
        if call == "POST issues/5/comments":
            github.comments.append({"id": len(github.comments), "body": json.loads(sent)["body"]})
            return self.answer(201, github.comments[-1])
        if match := re.fullmatch(r"PATCH issues/comments/(\d+)", call):
            github.comments[int(match[1])]["body"] = json.loads(sent)["body"]
            return self.answer(200, github.comments[int(match[1])])
        return self.answer(404, {"message": "Not Found"})

    do_GET = do_POST = do_PATCH = route
