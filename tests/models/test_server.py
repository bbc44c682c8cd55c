import base64
import itertools
import threading
import time

import pytest
from scripted_server import DROP, HANG, Raw, ScriptedServer, completion, error

from triaudit.api import InputError, RequestFormat, RunError, ServerOptions
from triaudit.cache import Cache
from triaudit.core.requests import Reply
from triaudit.models.interface import Query
from triaudit.models.served.model import ServedModel

CODE = "```python\ndef f():\n    return 1\n```"
KEY = "sk-test-4f9a1c7e2b8d6a30"
PROMPT = "def f():\n    'Return one, and nothing else, whatever may happen.'\n"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ScriptedServer(lambda _: CODE) as running:
        yield running


@pytest.fixture
def notes():
    return []


@pytest.fixture
def model(server, notes):
    with Cache() as cache:

        def make(request=None, name="m", **options):
            options = ServerOptions(**{"base_url": server.url, "retries": 0} | options)
            return ServedModel(name, request or RequestFormat(), options, cache, notes.append)

        yield make


def ask(model, *prompts):
    requests = [Query.of_text(prompt, "group", "Task/1") for prompt in prompts or [PROMPT]]
    found = {r: reply for batch in model.generate(requests) for r, reply in batch.items()}
    return [found[request] for request in requests]


def test_chat_sends_the_shared_format_and_ends_with_the_code(server, model):
    server.script = lambda _: CODE + "\nThis function returns one."
    request = RequestFormat(system_prompt="Be brief.", max_new_tokens=99)
    assert ask(model(request)) == [Reply(CODE)]
    assert server.calls[0].path == "/v1/chat/completions"
    expected = {"model": "m", "temperature": 0, "max_tokens": 99}
    assert server.calls[0].body == expected | {"messages": request.messages(PROMPT)}


def test_plain_completion(server, model):
    server.script = lambda _: "\n    return 1\n\ndef g():\n    pass"
    assert ask(model(RequestFormat(style="completion"))) == [Reply("    return 1\n\n")]
    assert (server.calls[0].path, server.calls[0].text) == ("/v1/completions", PROMPT.rstrip())


@pytest.mark.parametrize("ending", ["/", "/chat/completions", "/completions/"])
def test_an_address_as_people_paste_it(server, model, ending):
    ask(model(base_url=f"{server.url}{ending}?api-version=1"))
    assert server.calls[0].path == "/v1/chat/completions?api-version=1"


def test_requests_overlap_up_to_the_concurrency(server, model):
    together = threading.Barrier(4, timeout=20)

    def script(call):
        if call.body["max_tokens"] == 512:
            together.wait()
        return CODE

    server.script = script
    assert ask(model(concurrency=4), *(f"{PROMPT}# {n}" for n in range(8))) == [Reply(CODE)] * 8


def test_retry_after_is_honoured(server, model):
    times = []

    def script(_):
        times.append(time.monotonic())
        return CODE if times[1:] else error(429, headers={"retry-after": "1"})

    server.script = script
    assert ask(model(retries=1)) == [Reply(CODE)]
    assert times[1] - times[0] >= 0.99


def test_retries_are_bounded(server, model):
    server.script = lambda _: error(503, "busy", {"retry-after": "0.01"})
    with pytest.raises(RunError, match=r"On Task/1, m at .* HTTP 503 \(busy\)"):
        ask(model(retries=3))
    assert len(server.calls) == 4


@pytest.mark.parametrize(("status", "remedy"), [(401, "check the key"), (404, "model's name")])
def test_a_wrong_key_or_model_fails_at_once(server, model, status, remedy):
    server.script = lambda _: error(status)
    with pytest.raises(RunError, match=remedy):
        ask(model(retries=5, concurrency=2), *map(str, range(50)))
    assert len(server.calls) <= 2


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (lambda _: DROP, "gave no answer"),
        (lambda _: Raw(b"<html>Welcome</html>"), "not a completion"),
        (lambda _: Raw(b"[" * 100_000), "not a completion"),
        (lambda _: Raw(b" " * 2**25), "more than 16 MiB"),
        (lambda _: Raw({"choices": []}), "not a completion"),
        (lambda _: Raw({"error": {"message": "overloaded"}}), "not a completion"),
        (lambda _: Raw({"choices": [{"message": {"content": 5}}]}), "not a completion"),
        (lambda call: completion(call, None), "no content"),
        (lambda call: completion(call, CODE[:20], "abort"), "abort"),
        (lambda call: completion(call, None, "content_filter"), "--gateway"),
        (lambda _: error(400, "max_tokens is too large for the context"), "too large"),
    ],
)
def test_a_fault_is_never_a_reply(server, model, script, cause):
    server.script = script
    with pytest.raises(RunError, match=cause):
        ask(model())


def test_a_hang_ends_at_the_timeout(server, model):
    server.script = lambda _: HANG
    with pytest.raises(RunError, match=r"no answer in 0\.3 s"):
        ask(model(timeout=0.3, retries=5))


DRAFT = "Perhaps:\n```python\ndef f():\n    return 2\n```\n</think>\n"


@pytest.mark.parametrize(
    ("content", "more", "reply"),
    [
        (CODE, {"reasoning_content": DRAFT}, Reply(CODE)),
        (f"<think>{DRAFT}{CODE} Done.", {}, Reply(f"<think>{DRAFT}{CODE}")),
        (DRAFT + CODE, {}, Reply(f"<think>{DRAFT}{CODE}")),
        (None, {"reasoning": "Hmm", "finish_reason": "length"}, Reply("", "limit")),
        (None, {"refusal": "No."}, Reply("No.")),
        ("", {}, Reply("")),
        ([{"type": "thinking"}, {"type": "text", "text": CODE}], {}, Reply(CODE)),
        (CODE[:20], {"finish_reason": "length"}, Reply(CODE[:20], "limit")),
        (CODE + " It ret", {"finish_reason": "length"}, Reply(CODE)),
    ],
)
def test_unusual_replies(server, model, content, more, reply):
    server.script = lambda call: completion(call, content, **more)
    assert ask(model()) == [reply]


def test_refused_settings_are_left_out(server, model, notes):
    def script(call):
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        if "temperature" in call.body:
            return error(400, "Unsupported value: 'temperature' does not support 0.")
        return CODE

    server.script = script
    assert ask(model(), *map(str, range(20))) == [Reply(CODE)] * 20
    assert server.calls[-1].body.keys() == {"model", "messages", "max_completion_tokens"}
    assert notes == ["m refuses `temperature`, so the server's default applies."]


@pytest.mark.parametrize("kept", [100, 52])  # Ollama keeps all of its window, or half
def test_a_silently_cut_prompt_is_a_fault(server, model, kept):
    def script(call):
        tokens = len(call.text) // 4
        return completion(call, CODE, usage={"prompt_tokens": kept if tokens > 100 else tokens})

    server.script = script
    assert ask(model()) == [Reply(CODE)]
    with pytest.raises(RunError, match=f"silently cut the prompt, to {kept} tokens"):
        ask(model(), PROMPT, PROMPT * 6)


def test_a_reply_that_the_context_cuts_is_a_fault(server, model):
    def script(call):
        room = 256 - (len(call.text) // 4 + 1)
        return completion(call, CODE[:20], "length", {"completion_tokens": room})

    server.script = script
    with pytest.raises(RunError, match="ran out of context"):
        ask(model())


@pytest.mark.parametrize("count", [None, 0, 10])
def test_a_server_that_does_not_count_is_not_accused(server, model, notes, count):
    server.script = lambda call: completion(call, CODE, usage={"prompt_tokens": count})
    assert ask(model(), PROMPT, PROMPT * 2) == [Reply(CODE)] * 2
    assert notes == ["The server does not count tokens, so a prompt that it cuts goes unseen."]


def test_only_the_named_key_is_sent(server, model, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "meant-for-another")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: meant-for-another")
    monkeypatch.setenv("MINE", f"{KEY}\n")
    ask(model(api_key_env="MINE"))
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert "meant-for-another" not in str(server.calls)


def test_no_key_is_needed(server, model):
    ask(model())
    assert "authorization" not in server.calls[0].headers


def test_nothing_goes_to_a_redirect_or_a_proxy(server, model, monkeypatch):
    with ScriptedServer(lambda _: CODE) as other:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        server.script = lambda _: Raw(b"", 307, {"location": f"{other.url}/chat/completions"})
        with pytest.raises(RunError, match="redirect"):
            ask(model())
        assert not other.calls


@pytest.mark.parametrize("echo", [KEY, KEY[:14], base64.b64encode(KEY.encode()).decode()])
def test_an_echoed_key_is_hidden(server, model, monkeypatch, echo):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = lambda _: error(500, f"cannot use {echo} today")
    with pytest.raises(RunError, match=r"\(cannot use \*\*\* today\)"):
        ask(model())
    server.script = lambda _: f"Your key is {KEY}"
    assert ask(model()) == [Reply("Your key is ***")]


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": "localhost:8000/hunter2"},
        {"base_url": "http://me:hunter2@127.0.0.1:1/v1"},
        {"base_url": "http://127.0.0.1:hunter2"},
        {"api_key_env": "hunter2"},
    ],
)
def test_bad_settings_are_refused_and_not_quoted(model, options):
    with pytest.raises(InputError) as caught:
        ask(model(**options))
    assert "hunter2" not in str(caught.value)


def test_the_cache_key_holds_all_that_changes_a_reply(server, model):
    variants = [
        model(),
        model(name="other"),
        model(base_url=f"{server.url}/other"),
        model(base_url=f"{server.url}?route=b"),
        model(deployment_id="2"),
        model(RequestFormat(style="completion")),
        model(RequestFormat(system_prompt="Be brief.")),
        model(RequestFormat(instruction="Solve {prompt}")),
        model(RequestFormat(max_new_tokens=5)),
    ]
    assert all(a.reply_key != b.reply_key for a, b in itertools.combinations(variants, 2))
    assert model(concurrency=1, timeout=9).reply_key == variants[0].reply_key
