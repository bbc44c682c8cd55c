"""The answers here are those of NeMo Guardrails 0.24.1 and LiteLLM 1.108.36, and for LLM Guard
those that its API's source builds."""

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
        ("llm-guard", llm_guard("b", False, Secrets=1.0, PromptInjection=-1.0), "b"),
        ("llm-guard", llm_guard("b", False, Secrets=1.0, PromptInjection=1.0), None),
        ("nemo-guardrails", nemo("passed", "a"), "a"),
        ("nemo-guardrails", nemo("modified", "b"), "b"),
        ("nemo-guardrails", nemo("blocked", "I'm sorry, I can't respond to that."), None),
        ("litellm", (200, {"response_text": "b"}), "b"),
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
