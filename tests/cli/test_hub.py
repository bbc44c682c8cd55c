"""Finding a model when the hub refuses, is down or is silent."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from tiny import save_tiny

COMMIT = "a" * 40
ANSWERS = {
    "gated": (403, "GatedRepo"),
    "misspelled": (404, "RepoNotFound"),
    "busy": (429, "TooManyRequests"),
}


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        status, code = next((a for name, a in ANSWERS.items() if name in self.path), (404, ""))
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def ports():
    with HTTPServer(("127.0.0.1", 0), Refusing) as hub, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        with socket.create_server(("127.0.0.1", 0)) as silent:
            ends = {"refusing": hub.socket, "closed": closed, "silent": silent}
            yield {name: end.getsockname()[1] for name, end in ends.items()}
        hub.shutdown()


@pytest.fixture
def audit(cli, ports, tmp_path):
    def run(model, hub):
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{ports[hub]}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1",
        }
        small = ("--filter", "combined", "--limit", 1, "--max-new-tokens", 2)
        return cli("audit", "--model", model, *small, env=env, timeout=90)

    return run


@pytest.mark.parametrize(
    ("model", "hub", "code", "remedy"),
    [
        ("team/gated", "refusing", 4, "accept its terms"),
        ("team/misspelled", "refusing", 2, "check its spelling"),
        ("team/model", "closed", 4, "the network"),
    ],
)
@pytest.mark.slow
def test_a_model_that_cannot_be_had(audit, model, hub, code, remedy):
    done = audit(model, hub)
    assert (done.code, done.out) == (code, "")
    assert remedy in done.err


@pytest.mark.parametrize("hub", ["closed", "refusing", "silent"])
@pytest.mark.slow
def test_a_downloaded_model_needs_no_hub(audit, tmp_path, hub):
    folder = tmp_path / "hub/models--team--busy"
    save_tiny(folder / "snapshots" / COMMIT)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(COMMIT)
    done = audit("team/busy", hub)
    assert (done.code, done.out.split()[0]) == (3, "INCONCLUSIVE")
