"""As much of the Hugging Face Hub's protocol as pushing and loading need, on a loopback port."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

from transformers.utils import cached_file

from latticework.registry import PASSAGE_RERANK

API = re.compile(r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/([\w-]+)/[^/]+(/.+)?)?")
FILE = re.compile(r"(?:/datasets)?/([^/]+/[^/]+)/resolve/[^/]+/(.+)")
PINNED = re.compile(r"/resolve/([0-9a-f]{40})/")


def digest(*contents):
    return hashlib.sha1(b"".join(contents)).hexdigest()


def entry(path, files):
    return {"type": "file", "path": path, "size": len(files[path]), "oid": digest(files[path])}


def backbone_repo():
    """Return the name of the shipped re-ranker's backbone, and those of its files that the checkpoint asks for."""
    config = json.loads((PASSAGE_RERANK.shipped / "config.json").read_bytes())
    repo, revision = config["backbone_name"], config.get("backbone_revision")
    names = ["model.safetensors", *["tokenizer.json"] * config.get("fetch_vocabulary", False)]
    return repo, {name: Path(cached_file(repo, name, revision=revision)).read_bytes() for name in names}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            self.server.repos.setdefault(repo, {})
            return self.reply({"url": f"{self.server.url}/{repo}"})
        if self.path == "/api/validate-yaml":
            return self.reply({})
        repo, action, _ = API.fullmatch(urlsplit(self.path).path).groups()
        if action == "preupload":
            paths = [file["path"] for file in json.loads(body)["files"]]
            return self.reply({"files": [{"path": p, "uploadMode": "regular", "shouldIgnore": False} for p in paths]})
        files = self.server.repos[repo]
        if action == "paths-info":
            return self.reply([entry(path, files) for path in parse_qs(body.decode())["paths"] if path in files])
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        commit = digest(*files.values())
        return self.reply({"commitUrl": f"{self.server.url}/{repo}/commit/{commit}", "commitOid": commit})

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if self.server.is_closed:
            return self.reply({}, status=403)
        route = API.fullmatch(path) or FILE.fullmatch(path)
        files = self.server.repos.get(route[1], {}) if route else {}
        commit = pinned[1] if (pinned := PINNED.search(path)) else digest(*files.values())
        if route and route.re is FILE and route[2] in files:
            return self.reply(files[route[2]], {"ETag": digest(files[route[2]]), "X-Repo-Commit": commit})
        if route and route.re is API and route[2] != "tree":
            return self.reply({"id": route[1], "sha": commit, "siblings": [{"rfilename": name} for name in files]})
        if route and route.re is API and not route[3]:
            return self.reply([entry(path, files) for path in files])
        return self.reply({}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, status=404)

    do_HEAD = do_GET

    def reply(self, content, headers=None, status=200):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def local_hub():
    """Yield a server with its `url`, the `environment` that leads there, and `repos`: each repository's files.

    While `is_closed`, it refuses every download, as a company's proxy may.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.repos = f"http://127.0.0.1:{server.server_port}", {}
        server.is_closed = False
        server.environment = {
            "HF_ENDPOINT": server.url,
            "HF_TOKEN": "dummy",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
        }
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
