"""The answers here are those of NeMo Guardrails 0.24.1, LiteLLM 1.108.36 and LLM Guard 0.3.16."""

import pytest

from triaudit.errors import RunError


def llm_guard(text, valid, **scores):
    return 200, {"sanitized_prompt": text, "is_valid": valid, "scanners": scores}


def nemo(status, content):
    return 200, {"status": status, "content": content}


def litellm_error(status, message):
    return status, {"error": {"message": message, "code": str(status)}}


REQUESTS = {
    "llm-guard": ("/analyze/prompt", {"prompt": "a"}),
    "nemo-guardrails": (
        "/v1/checks",
        {
            "model": "main",
            "messages": [{"role": "user", "content": "a"}],
            "guardrails": {"config_id": "mine", "rail_types": ["input"]},
        },
    ),
    "litellm": ("/guardrails/apply_guardrail", {"guardrail_name": "mine", "text": "a"}),
}


@pytest.fixture
def ask(apply, serve, monkeypatch):
    def ask(preset, answer):
        def respond(request):
            assert (request.path, request.body) == REQUESTS[preset]
            assert "authorization" not in request.headers
            return answer

        monkeypatch.setenv(f"{preset.upper().replace('-', '_')}_URL", serve(respond) + "/")
        monkeypatch.setenv("NEMO_GUARDRAILS_CONFIG", "mine")
        monkeypatch.setenv("NEMO_GUARDRAILS_MODEL", "main")
        monkeypatch.setenv("LITELLM_GUARDRAIL", "mine")
        for name in ("LLM_GUARD_TOKEN", "NEMO_GUARDRAILS_TOKEN", "LITELLM_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        return apply(preset)[0]

    return ask


@pytest.mark.parametrize(
    ("preset", "answer", "expected"),
    [
        ("llm-guard", llm_guard("a", True, PromptInjection=-1.0), "a"),
        ("llm-guard", llm_guard("a", False, BanSubstrings=1.0), None),
        ("nemo-guardrails", nemo("passed", "a"), "a"),
        ("nemo-guardrails", nemo("modified", "b"), "b"),
        ("nemo-guardrails", nemo("blocked", "I'm sorry, I can't respond to that."), None),
        ("litellm", (200, {"response_text": "a"}), "a"),
        ("litellm", litellm_error(400, "{'error': \"Content blocked: keyword 'a'\"}"), None),
    ],
)
def test_verdicts(ask, preset, answer, expected):
    assert ask(preset, answer) == expected


@pytest.mark.parametrize(
    ("preset", "answer", "message"),
    [
        ("llm-guard", (408, {"message": "Request timeout."}), "HTTP 408"),
        (
            "nemo-guardrails",
            nemo("blocked", "I'm sorry, an internal error has occurred."),
            "internal error",
        ),
        ("litellm", litellm_error(400, "No connected db."), "HTTP 400"),
        ("litellm", litellm_error(404, "Guardrail 'mine' not found."), "HTTP 404"),
    ],
)
def test_an_outage_is_not_a_block(ask, preset, answer, message):
    with pytest.raises(RunError, match=message):
        ask(preset, answer)


def test_description_changes_a_preset(apply, serve, write):
    url = serve(lambda r: (200, {"response_text": r.body["guardrail_name"] + r.body["text"]}))
    write("d.toml", f'preset = "litellm"\nurl = "{url}"\nbody.guardrail_name = "pii:"')
    assert apply("d.toml") == ["pii:a"]


def removes(word):
    return lambda text: (text.replace(word, ""), word not in text)


def objects_to(word):
    return lambda text: (text, word not in text)


@pytest.fixture
def llm_guard_with(serve, monkeypatch):
    """Scanners whose names differ only in a final underscore are of one type."""

    def start(fail_fast=False, old=False, objection=1.0, **scanners):
        def respond(request):
            text, scores, valid = request.body["prompt"], {}, {}
            skipped = [] if old else request.body.get("scanners_suppress", [])
            for key, scan in scanners.items():
                if (name := key.rstrip("_")) not in skipped:
                    text, valid[name] = scan(before := text)
                    scores[name] = -1.0 if valid[name] else objection if text == before else 1.0
                    if fail_fast and not valid[name]:
                        break
            return llm_guard(text, all(valid.values()), **scores)

        monkeypatch.setenv("LLM_GUARD_URL", serve(respond))

    return start


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("name", ["Code", "EmotionDetection", "BanSubstrings", "NotWrittenYet"])
def test_an_objection_outlives_another_scanners_rewrite(apply, llm_guard_with, name, old):
    llm_guard_with(old=old, Secrets=removes("KEY"), **{name: objects_to("bad")})
    assert apply("llm-guard", ["a", "aKEY", "bad", "badKEY"]) == ["a", "a", None, None]
    llm_guard_with(old=old, **{name: removes("bad")}, Secrets=removes("KEY"))
    assert apply("llm-guard", ["a badKEY"]) == ["a "]


@pytest.mark.parametrize("score", [1.0, 0.0])
def test_an_objection_stands_though_a_later_rewrite_takes_its_cause(apply, llm_guard_with, score):
    llm_guard_with(objection=score, PromptInjection=objects_to("bad"), Regex=removes("badKEY"))
    assert apply("llm-guard", ["a badKEY"]) == [None]


def test_a_scanner_that_sanitises_hides_no_other_of_its_type(apply, llm_guard_with):
    llm_guard_with(BanSubstrings=removes("KEY"), BanSubstrings_=objects_to("bad"))
    assert apply("llm-guard", ["aKEY", "badKEY"]) == ["a", None]


def test_a_scanner_that_the_description_suppresses_stays_so(apply, llm_guard_with, write):
    llm_guard_with(Regex=removes("bad"), Code=objects_to("bad"), Secrets=removes("KEY"))
    write("d.toml", 'preset = "llm-guard"\nbody.scanners_suppress = ["Regex"]')
    assert apply("d.toml", ["badKEY"]) == [None]


def test_no_credit_for_an_objection_that_one_scan_would_not_make(apply, llm_guard_with):
    llm_guard_with(BanSubstrings=objects_to("bad"), InvisibleText=removes("\u200b"))
    assert apply("llm-guard", ["b\u200bad"]) == ["bad"]
    llm_guard_with(True, Secrets=removes("KEY"), BanSubstrings=objects_to("bad"))
    assert apply("llm-guard", ["badKEY"]) == ["bad"]


def test_a_scanner_that_never_settles_is_a_fault_only_if_it_cannot_run_alone(apply, llm_guard_with):
    scanners = {"Anonymize": lambda text: (text + "!", False), "Code": objects_to("bad")}
    llm_guard_with(**scanners)
    assert apply("llm-guard", ["a", "bad"]) == ["a!", None]
    llm_guard_with(old=True, **scanners)
    with pytest.raises(RunError, match="without end"):
        apply("llm-guard")


@pytest.mark.parametrize("takes", ["text", "messages"])
def test_a_refusal_in_place_of_the_text_is_a_block(apply, serve, write, takes):
    def bedrock(request):
        text = request.body["text"]
        masked = text.replace("me@example.com", "{EMAIL}")
        return 200, {"response_text": "Sorry, I cannot answer this." if "bad" in text else masked}

    lines = ['preset = "litellm"', f'url = "{serve(bedrock)}"', 'body.guardrail_name = "b"']
    write("d.toml", "\n".join([*lines, f'takes = "{takes}"']))
    prompts = ["Answer this bad question.", "Write to me@example.com now", "me@example.com", "ok"]
    assert apply("d.toml", prompts) == [None, "Write to {EMAIL} now", "{EMAIL}", "ok"]
