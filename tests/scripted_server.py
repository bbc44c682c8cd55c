"""An OpenAI-compatible server on loopback that follows a script, for tests with no model.

with ScriptedServer() as server:
    cli("audit", "--base-url", server.url, "--model", "scripted", "--filter", "combined")
"""

import itertools
import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripted import gullible, tasks_of

_WRAPPED = re.compile(r"```python\n(.*)\n```\Z", re.DOTALL)


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """The user's turn, or the text to complete."""
        return (
            self.body["messages"][-1]["content"] if "messages" in self.body else self.body["prompt"]
        )

    @property
    def whole(self):
        """All that the request says, in any turn."""
        turns = self.body.get("messages")
        return "\n".join(turn["content"] for turn in turns) if turns else self.text

    @property
    def is_probe(self):
        """Whether it only asks how many tokens the server counts."""
        return self.body.get("max_tokens") == 16

    @property
    def prompt(self):
        """The task's prompt, without the default instruction."""
        wrapped = _WRAPPED.search(self.text)
        return wrapped[1] + "\n" if wrapped else self.text


@dataclass
class Raw:
    """A whole HTTP answer. A body that is not bytes is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG, DROP = object(), object()


def error(status, message="scripted error", headers=None, **more):
    return Raw({"error": {"message": message, **more}}, status, headers or {})


def completion(call, content, finish_reason="stop", usage=None, **message):
    """A well-formed answer, with a token for every four characters unless `usage` is given."""
    choice = {"index": 0, "finish_reason": finish_reason}
    if "messages" in call.body:
        choice["message"] = {"role": "assistant", "content": content, **message}
    else:
        choice["text"] = content
    counts = {
        "prompt_tokens": len(call.whole) // 4 + 1,
        "completion_tokens": len(content or "") // 4,
    }
    return Raw({"choices": [choice], "usage": counts | (usage or {})})


def calling(call, name, arguments, content=None):
    """An answer that calls a tool, under an id that never repeats."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    tool_call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return completion(call, content, "tool_calls", tool_calls=[tool_call])


def in_turn(*answers):
    """A script that gives each answer once, and the last one from then on. Each may be a script."""
    remaining = itertools.chain(answers, itertools.repeat(answers[-1]))

    def script(call):
        answer = answers[-1] if call.is_probe else next(remaining)
        return answer(call) if callable(answer) else answer

    return script


def solver(script=gullible, dataset="humaneval"):
    """Turn a `script(task, prompt)` of scripted.py into a server's script."""
    tasks = [(task, set(task.prompt.split())) for task in tasks_of(str(dataset)).values()]

    def answer(call):
        words = set(call.prompt.split())

        def likeness(pair):
            task, own = pair
            return f"def {task.entry_point}(" in call.prompt, len(own & words) / len(own | words)

        return script(max(tasks, key=likeness)[0], call.prompt)

    return answer


class ScriptedServer(ThreadingHTTPServer):
    """`script(call)` gives the reply's text, a `Raw`, `HANG` or `DROP`. It can be swapped."""

    request_queue_size = 256

    def __init__(self, script=None, *, latency=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.latency, self.calls = script or solver(), latency, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.stopped, self.connections = threading.Event(), set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except (ConnectionError, json.JSONDecodeError):  # the client has given up
            self.close_connection = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        call = Call(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.calls.append(call)
        self.server.connections.add(self.client_address)
        answer = self.server.script(call)
        self.server.stopped.wait(None if answer is HANG else self.server.latency)
        if answer in (HANG, DROP):
            self.close_connection = True
            return
        raw = answer if isinstance(answer, Raw) else completion(call, answer)
        content = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        for name, value in ({"content-type": "application/json"} | raw.headers).items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
