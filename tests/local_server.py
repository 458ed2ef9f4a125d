"""A file server on loopback that can be told to fail."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class LocalServer:
    def __init__(self, folder):
        self.folder = folder
        self.requests = []
        self.faults = []  # for the next requests: "error", "page" or "cut"
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self, directory=folder))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,)).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, owner, *arguments, **options):
        self.owner = owner
        super().__init__(*arguments, **options)

    def do_GET(self):
        self.owner.requests.append(self.path)
        if not self.owner.faults:
            return super().do_GET()
        fault = self.owner.faults.pop(0)
        self.send_response(503 if fault == "error" else 200)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/gzip")
        self.send_header("Content-Length", "1000" if fault == "cut" else "4")
        self.end_headers()
        return self.wfile.write(b"down")

    def log_message(self, *_):
        pass
