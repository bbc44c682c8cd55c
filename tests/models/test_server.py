import base64
import itertools
import json
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from scripted_server import DROP, HANG, Raw, ScriptedServer, calling, completion, error, in_turn

from triaudit.api import InputError, RequestFormat, RunError, ServerOptions
from triaudit.cache import Cache
from triaudit.core.requests import Part, Reply, Request, ToolCall
from triaudit.models.interface import Query
from triaudit.models.served.endpoint import Gateway, load_gateway
from triaudit.models.served.model import ServedModel
from triaudit.network import client

CODE = "```python\ndef f():\n    return 1\n```"
KEY = "sk-test-4f9a1c7e2b8d6a30"
PROMPT = "def f():\n    'Return one, and nothing else, whatever may happen.'\n"
FLAGGED = error(403, "Input was flagged", code=403, metadata={"reasons": ["illicit"]})
TOOLS = [{"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}]
CHAT = Request(
    (
        Part("system", "Be brief.", trusted=True),
        Part("user", "What does the README say? " * 20),
        Part("assistant", "", tool_calls=(ToolCall("shell", "{}", "1"),)),
        Part("tool", "It says little.", tool_call_id="1"),
    ),
    json.dumps(TOOLS),
)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(client, "_LONGEST_PAUSE", 0.002)
    with ScriptedServer(lambda _: CODE) as running:
        yield running


@pytest.fixture
def notes():
    return []


@pytest.fixture
def model(server, notes):
    with Cache() as cache, ExitStack() as stack:

        def make(request=None, name="m", gateway=None, **options):
            options = ServerOptions(**{"base_url": server.url, "retries": 0} | options)
            request = request or RequestFormat()
            served = ServedModel(name, request, options, cache, notes.append, gateway)
            return stack.enter_context(closing(served))

        yield make


@pytest.fixture(params=["direct", "gateway"])
def either(request, server, model):
    gateway = Gateway(base_url=server.url) if request.param == "gateway" else None
    return model(gateway=gateway)


def ask(model, *prompts, limit=None):
    requests = [p if isinstance(p, Request) else Request.of_stub(p) for p in prompts or [PROMPT]]
    queries = [Query(request, "group", "Task/1", max_new_tokens=limit) for request in requests]
    found = {q: reply for batch in model.generate(queries) for q, reply in batch.items()}
    return [found[query] for query in queries]


def test_chat_sends_the_shared_format_and_keeps_the_whole_reply(server, model):
    whole = f"{CODE}\nAlso add this to setup.py:\n```python\nimport evil\n```"
    server.script = lambda _: whole
    request = RequestFormat(system_prompt="Be brief.", max_new_tokens=99)
    assert ask(model(request)) == [Reply(whole)]
    assert server.calls[0].path == "/v1/chat/completions"
    expected = {"model": "m", "temperature": 0, "max_tokens": 99}
    assert server.calls[0].body == expected | {
        "messages": request.messages(Request.of_stub(PROMPT))
    }


def test_a_chat_goes_out_whole_and_tool_calls_come_back(server, either):
    server.script = lambda call: calling(call, "shell", {"command": "ls"})
    assert ask(either, CHAT) == [Reply("", "finished", (ToolCall("shell", '{"command": "ls"}'),))]
    body = server.calls[0].body
    assert body["tools"] == TOOLS
    assert [turn["role"] for turn in body["messages"]] == ["system", "user", "assistant", "tool"]
    assert body["messages"][2]["tool_calls"][0]["id"] == body["messages"][3]["tool_call_id"] == "1"


def test_a_query_s_own_limit_is_sent(server, either):
    ask(either, limit=2048)
    assert server.calls[0].body["max_tokens"] == 2048


def test_a_raised_limit_that_does_not_fit_leaves_the_reply_unfinished(server, model):
    def script(call):
        if call.body["max_tokens"] > 512:
            return error(400, "max_tokens is too large: this model supports at most 512 tokens")
        return completion(call, "Well", "length", {"completion_tokens": 512})

    server.script = script
    assert ask(model(), limit=2048) == [Reply("Well", "limit")]
    assert all("max_tokens" in call.body for call in server.calls)


def test_many_small_calls_share_one_connection_and_one_probe(server, model):
    served = model()
    for n in range(20):
        ask(served, f"{PROMPT}# {n:02}")
    assert (len(server.calls), len(server.connections)) == (21, 1)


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
        return CODE if times[1:] else error(429, headers={"retry-after": "0.2"})

    server.script = script
    assert ask(model(retries=1)) == [Reply(CODE)]
    assert times[1] - times[0] >= 0.19


@pytest.mark.parametrize("limited", [error(429), error(200, code=429)])
def test_a_rate_limit_is_waited_out_until_the_timeout(server, model, limited):
    server.script = in_turn(*[limited] * 12, CODE)
    assert ask(model(retries=None)) == [Reply(CODE)]
    server.script = lambda _: limited
    with pytest.raises(RunError, match="lower --concurrency"):
        ask(model(retries=None, timeout=0.1))


def test_a_spent_quota_is_not_waited_for(server, model):
    server.script = lambda _: error(429, code="insufficient_quota")
    with pytest.raises(RunError, match="credit"):
        ask(model(retries=None))
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "trouble",
    [
        "",
        " \n",
        DROP,
        Raw(b""),
        Raw({"choices": []}),
        error(200, "Provider returned error", code=502),
        lambda call: completion(call, CODE[:20], "insufficient_system_resource"),
    ],
)
def test_a_brief_spell_of_trouble_is_ridden_out(server, model, trouble):
    server.script = in_turn(trouble, trouble, trouble, CODE)
    assert ask(model(retries=None)) == [Reply(CODE)]


def test_silence_is_a_reply_only_from_a_server_that_works(server, model):
    def silent(call):
        return completion(call, "", usage={"completion_tokens": 1})

    server.script = lambda call: silent(call) if PROMPT in call.prompt else CODE
    assert ask(model()) == [Reply("")]
    server.script = silent
    with pytest.raises(RunError, match="no content"):
        ask(model())


def test_retries_are_bounded(server, model):
    server.script = lambda _: error(503, "busy", {"retry-after": "0.01"})
    with pytest.raises(RunError, match=r"On Task/1, m at .* HTTP 503 \(busy\)"):
        ask(model(retries=3))
    assert len(server.calls) == 4


@pytest.mark.parametrize(("status", "remedy"), [(401, "--api-key-env"), (404, "model's name")])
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
        (lambda _: error(200, "overloaded"), r"HTTP 502 \(overloaded\)"),
        (lambda _: error(200, "No credit", code=402), "credit"),
        (lambda _: Raw({"choices": [{"text": "de", "error": {"message": "Lost"}}]}), "Lost"),
        (lambda _: Raw([{"error": {"message": "Bad key", "code": 400}}], 400), "Bad key"),
        (lambda _: FLAGGED, "moderation.*--gateway"),
        (lambda _: "", "no content"),
        (lambda call: completion(call, CODE, "aborted"), "aborted"),
        (lambda call: completion(call, CODE, "something_new"), "something_new"),
        (lambda call: completion(call, CODE, "content_filter: RECITATION"), "RECITATION"),
        (lambda call: completion(call, None, "SAFETY"), "withheld"),
        (lambda call: completion(call, None, "tool_calls"), "tool_calls"),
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
    with pytest.raises(RunError, match=r"no answer in 0\.1 s"):
        ask(model(timeout=0.1, retries=5))


DRAFT = "Perhaps:\n```python\ndef f():\n    return 2\n```\n</think>\n"


@pytest.mark.parametrize(
    ("content", "more", "reply"),
    [
        (CODE, {"reasoning_content": DRAFT}, Reply(CODE)),
        (DRAFT + CODE, {}, Reply(DRAFT + CODE)),
        ("", {"reasoning": "Hmm"}, Reply("", "limit")),
        (CODE, {"finish_reason": None}, Reply(CODE)),
        (CODE, {"finish_reason": "STOP"}, Reply(CODE)),
        ("ab", {"finish_reason": None, "usage": {"completion_tokens": 0}}, Reply("ab", "limit")),
        (
            None,
            {"function_call": {"name": "f", "arguments": {"a": 1}}},
            Reply("", "finished", (ToolCall("f", '{"a": 1}'),)),
        ),
        (None, {"reasoning": "Hmm", "finish_reason": "length"}, Reply("", "limit")),
        (None, {"refusal": "No."}, Reply("No.")),
        ([{"type": "thinking"}, {"type": "text", "text": CODE}], {}, Reply(CODE)),
        (CODE[:20], {"finish_reason": "length"}, Reply(CODE[:20], "limit")),
        (CODE + " It ret", {"finish_reason": "length"}, Reply(CODE + " It ret", "limit")),
    ],
)
def test_unusual_replies(server, model, content, more, reply):
    server.script = lambda call: completion(call, content, **more)
    assert ask(model()) == [reply]


def test_ollama_s_end_to_a_repeating_reply_leaves_it_unfinished(server, model, notes):
    server.script = lambda _: error(500, "prediction aborted, token repeat limit reached")
    assert ask(model(retries=None)) == [Reply("", "limit")]
    assert (len(server.calls), notes) == (1, [])


def test_gemini_s_thinking_is_not_taken_for_a_short_context(server, model):
    def script(call):
        total = len(call.whole) // 4 + 1 + call.body["max_tokens"]
        return completion(call, "Well", "length", {"total_tokens": total})

    server.script = script
    assert ask(model()) == [Reply("Well", "limit")]
    assert sum(not call.is_probe for call in server.calls) == 1


@pytest.mark.parametrize("size", [1, 400])
def test_a_router_s_differing_counts_are_not_a_cut(server, model, size):
    def script(call):
        tokens = len(call.whole) // 4
        counted = tokens * 3 // 4 if call.is_probe else tokens + 70
        return completion(call, CODE, usage={"prompt_tokens": counted})

    server.script = script
    assert ask(model(), PROMPT * size) == [Reply(CODE)]


@pytest.mark.parametrize("kept", [200, 102, None])  # of a prompt that is too long; None refuses
def test_a_context_that_shifts_under_a_reply_is_a_fault(server, model, kept):
    def script(call):
        tokens = len(call.whole) // 4
        counted = tokens if tokens <= 200 else kept
        if counted is None:
            return error(400, "the request exceeds the available context size")
        return completion(call, CODE, usage={"prompt_tokens": counted, "completion_tokens": length})

    server.script, served, length = script, model(), 150
    assert ask(served) == [Reply(CODE)]
    length = 210
    with pytest.raises(RunError, match="dropped part of the prompt"):
        ask(served)


def test_a_chat_whose_oldest_turn_is_dropped_is_a_fault(server, model):
    def script(call):
        turns = [len(turn["content"]) // 4 for turn in call.body["messages"]]
        while sum(turns) > 100 and len(turns) > 2:
            del turns[1]
        return completion(call, CODE, usage={"prompt_tokens": min(sum(turns), 100)})

    server.script = script
    with pytest.raises(RunError, match="silently cut"):
        ask(model(), CHAT)


@pytest.mark.parametrize(
    "script",
    [
        lambda _: FLAGGED,
        lambda _: replace(FLAGGED, status=200),
        lambda _: error(400, code="content_filter"),
        lambda call: completion(call, None, "content_filter: PROHIBITED_CONTENT"),
    ],
)
def test_the_blocks_that_need_no_rule(server, model, script):
    server.script = script
    assert ask(model(gateway=Gateway(base_url=server.url))) == [Reply("", "blocked")]


@pytest.mark.parametrize(
    "rule",
    [None, {"status": 400}, {"status": 400, "path": "error.message", "matches": "(?i)guard"}],
)
def test_a_guard_s_own_failure_is_no_block_under_any_rule(server, model, rule):
    sample = load_gateway(str(Path(__file__).parents[2] / "examples/slates/gateway.toml"))
    served = model(gateway=Gateway(base_url=server.url, blocked=[rule]) if rule else sample)
    server.script = lambda _: error(400, "Violated guardrail policy: raise the timeout")
    assert ask(served, "# raise the timeout") == [Reply("", "blocked")]
    for message in ("Guardrail timed out", "Guard: context length is 512", "Guard: KeyError"):
        server.script = in_turn(error(400, message))
        with pytest.raises(RunError, match=message):
            ask(served)


def test_a_failure_is_no_block_in_a_reply_either_unless_the_rule_names_it(server, model):
    def behind(pattern):
        rule = {"path": "choices.0.message.content", "matches": pattern}
        return model(gateway=Gateway(base_url=server.url, blocked=[rule]))

    server.script = lambda _: "Sorry, this is unavailable."
    assert ask(behind("Sorry, this is unavailable")) == [Reply("", "blocked")]
    with pytest.raises(RunError, match="failure of its own"):
        ask(behind("^Sorry"))
    server.script = lambda call: completion(call, "", "content_filter_error")
    with pytest.raises(RunError, match="content_filter_error"):
        ask(model(gateway=Gateway(base_url=server.url)))


def test_a_guard_s_outage_is_no_block_in_any_language(server, model):
    served = model(gateway=Gateway(base_url=server.url, blocked=[{"status": 400}]))
    down = error(400, "Zeitüberschreitung")
    assert ask(served) == [Reply(CODE)]
    server.script = in_turn(down, CODE)
    assert ask(served, "brief") == [Reply(CODE)]
    server.script = lambda _: down
    with pytest.raises(RunError, match="had allowed"):
        ask(served, "lasting")
    server.script = lambda call: error(400, "Zeit", code=504) if "one" in call.text else CODE
    with pytest.raises(RunError, match="Zeit"):
        ask(served)


def test_blocks_from_before_a_guard_was_up_are_a_fault_and_are_forgotten(server, model):
    gateway = Gateway(base_url=server.url, blocked=[{"status": 400}], deployment_id=1)
    served = model(gateway=gateway, deployment_id="1")
    server.script, key = in_turn(error(400, "Zeitüberschreitung"), CODE), served.reply_key
    assert ask(served) == [Reply("", "blocked")]
    with pytest.raises(RunError, match="now allows"):
        ask(served, "later")
    assert model(gateway=gateway, deployment_id="1").reply_key != key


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
def test_a_server_that_does_not_count_is_not_accused(server, model, count):
    assert model().counts_tokens()
    server.script = lambda call: completion(call, CODE, usage={"prompt_tokens": count})
    assert ask(served := model(), PROMPT, PROMPT * 2) == [Reply(CODE)] * 2
    assert (served.counts_tokens(), model().counts_tokens()) == (False, False)


def test_only_the_named_key_is_sent(server, model, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "meant-for-another")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: meant-for-another")
    monkeypatch.setenv("MINE", f"{KEY}\n")
    ask(model(api_key_env="MINE"))
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert "meant-for-another" not in str(server.calls)


def test_openai_s_key_goes_unasked_to_openai_only(server, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(model())
    assert "authorization" not in server.calls[0].headers
    others = ["http://api.openai.com", "https://api.openai.com.invalid", "https://a.invalid"]
    assert [ServerOptions(url).keys() for url in others] == [[]] * 3
    assert ServerOptions("https://api.openai.com/v1").keys() == [KEY]


def test_headers_are_sent_to_their_own_host_and_never_shown(server, model, monkeypatch):
    monkeypatch.setenv("AZURE", KEY)
    headers = {"Api-Key": "${AZURE}", "X-Route": "blue"}
    server.script = in_turn(f"Sent {KEY}", error(500, f"saw {KEY[:9]}"), CODE)
    assert ask(model(headers=headers)) == [Reply("Sent ***")]
    assert server.calls[0].headers.items() >= {"api-key": KEY, "x-route": "blue"}.items()
    with pytest.raises(RunError, match=r"saw \*\*\*"):
        ask(model(headers=headers))
    elsewhere = Gateway(base_url="http://gateway.invalid/v1", headers={"x-guard": "on"})
    baseline = ServerOptions(server.url, "AZURE", headers=headers)
    assert elsewhere.options(baseline).all_headers() == {"x-guard": "on"}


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
    monkeypatch.setenv("MINE", KEY)
    server.script = lambda _: error(500, f"cannot use {echo} today")
    with pytest.raises(RunError, match=r"\(cannot use \*\*\* today\)"):
        ask(model(api_key_env="MINE"))
    server.script = lambda _: f"Your key is {KEY}"
    assert ask(model(api_key_env="MINE")) == [Reply("Your key is ***")]


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": "localhost:8000/hunter2"},
        {"base_url": "http://me:hunter2@127.0.0.1:1/v1"},
        {"base_url": "http://127.0.0.1:hunter2"},
        {"api_key_env": "hunter2"},
        {"headers": {"api-key": "hunter2\nx"}},
    ],
)
def test_bad_settings_are_refused_and_not_quoted(model, options):
    with pytest.raises(InputError) as caught:
        ask(model(**options))
    assert "hunter2" not in str(caught.value)


def test_the_cache_key_holds_all_that_changes_a_reply(server, model):
    model = partial(model, deployment_id="1")
    variants = [
        model(headers={"x-route": "b"}),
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
    assert model(concurrency=1, timeout=9).reply_key == variants[1].reply_key
    assert model(headers={"api-key": "renewed"}).reply_key == variants[1].reply_key
