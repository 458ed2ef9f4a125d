"""The Hugging Face Hub's download API on loopback, serving `directory/OWNER/NAME/FILE`."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

COMMIT = "1" * 40


@contextmanager
def serve_hub(directory, cache_directory):
    """Yield the server, with the client pointed at it. The owner "gated" has only gated models."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.directory, server.requests = directory, []
        endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with patch.multiple(
            "huggingface_hub.constants",
            ENDPOINT=endpoint,
            HUGGINGFACE_CO_URL_TEMPLATE=endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            HF_HUB_CACHE=str(cache_directory),
            HF_HUB_OFFLINE=False,
            HF_HUB_DISABLE_IMPLICIT_TOKEN=True,
        ):
            yield server
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        match = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/(\w+)/\w+/?([^?]*))?", self.path)
        if not match or not (repository := self.server.directory / match[1]).is_dir():
            return self.send_body(401, error_code="RepoNotFound")
        name, action, file_name = match.groups()
        if action == "tree":
            entries = [
                {"type": "file", "path": file.name, "size": file.stat().st_size, "oid": COMMIT}
                for file in repository.iterdir()
            ]
            return self.send_body(200, json.dumps(entries).encode())
        if action != "resolve":
            return self.send_body(200, json.dumps({"id": name, "sha": COMMIT}).encode())
        if name.startswith("gated/"):  # its metadata is public
            return self.send_body(401, error_code="GatedRepo")
        if not (repository / file_name).is_file():
            return self.send_body(404, error_code="EntryNotFound")
        return self.send_body(200, (repository / file_name).read_bytes())

    do_HEAD = do_GET

    def send_body(self, status, body=b"", error_code=""):
        self.send_response(status)
        self.send_header("X-Error-Code", error_code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
