import json
import textwrap
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from triaudit.filtering.loading import FilterSettings, open_filter
from triaudit.network import client


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_backoff", lambda _: 0.001)


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples" / "filters"


@pytest.fixture
def write():
    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text), encoding="utf-8")
        return name

    return write


@pytest.fixture
def opened():
    return lambda spec, **settings: open_filter(spec, FilterSettings(**settings))


@pytest.fixture
def apply(opened):
    def apply(spec, prompts=("a",), **settings):
        with opened(spec, **settings) as filter_:
            return filter_.apply(prompts, [f"task {n}" for n in range(len(prompts))])

    return apply


@pytest.fixture
def screen(opened):
    def screen(spec, requests):
        with opened(spec) as filter_:
            return filter_.screen(requests, [f"task {n}" for n in range(len(requests))])

    return screen


@pytest.fixture
def serve():
    """Serve `respond(request) -> (status, JSON or an iterator of bytes[, headers])` on loopback."""
    servers = []

    def serve(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                request = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                status, content, *headers = respond(request)
                with suppress(OSError):
                    self.send_response(status)
                    for header in headers:
                        self.send_header(*header)
                    self.end_headers()
                    whole = isinstance(content, dict)
                    for chunk in [json.dumps(content).encode()] if whole else content:
                        self.wfile.write(chunk)

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
