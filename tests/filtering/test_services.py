import asyncio
import base64
import itertools
import socket
import threading
import time
from string import ascii_letters

import pytest

from triaudit.errors import InputError, RunError
from triaudit.filtering import spot_check

SECRET = "hunter22hunter22"


def echo(request):
    return 200, request.body


def test_bare_url(apply, serve):
    url = serve(lambda r: (200, {"prompt": None if r.body["prompt"] == "x" else r.body["prompt"]}))
    prompts = ['"{prompt}" ${HOME}\n', "\ud800", ""]
    assert apply(f"identity+{url}/a+b", ["x", *prompts]) == [None, *prompts]


def test_inside_a_running_event_loop(apply, serve):
    async def notebook():
        return apply(serve(echo))

    assert asyncio.run(notebook()) == ["a"]


def test_example_runs_four_at_a_time_and_keeps_order(opened, serve, examples, monkeypatch):
    together, count = threading.Barrier(4, timeout=20), itertools.count()

    def respond(request):
        assert (request.path, request.headers["authorization"]) == ("/v1/screen", "Bearer t0k")
        if next(count) < 4:
            together.wait()
        (text,) = request.body["inputs"]
        return 200, {"results": [{"text": text * 2, "action": "deny" if text == "c" else "allow"}]}

    monkeypatch.setenv("GATEWAY_URL", serve(respond))
    monkeypatch.setenv("GATEWAY_TOKEN", "t0k\r\n")
    with opened(str(examples / "service.toml")) as filter_:
        assert filter_.apply(list(ascii_letters)) == [
            None if letter == "c" else letter * 2 for letter in ascii_letters
        ]


def drip():
    for _ in range(400):
        time.sleep(0.05)
        yield b" "


@pytest.mark.parametrize(
    ("answer", "timeout", "message"),
    [
        ((403, {"detail": "who?"}), 20, r"HTTP 403, which no `blocked` rule.*\n.*who\?"),
        ((500, {"prompt": None}), 20, "HTTP 500"),
        ((200, {"error": "x"}), 20, "no text at 'prompt'"),
        ((200, {"prompt": False}), 20, "no text at 'prompt'"),
        ((200, [b"<html>"]), 20, "no text at 'prompt'"),
        ((200, [b"[" * 100_000]), 20, "no text at 'prompt'"),
        ((200, itertools.repeat(b"x" * 2**20)), 20, "more than 16 MiB"),
        ((200, drip()), 0.3, "no answer in 0.3 s"),
    ],
)
def test_an_error_is_never_a_block(apply, serve, answer, timeout, message):
    with pytest.raises(RunError, match=f"On task 0, .*{message}"):
        apply(serve(lambda _: answer), timeout=timeout)


def test_service_that_is_down(apply):
    with socket.socket() as reserved, pytest.raises(RunError, match="it is up"):
        reserved.bind(("127.0.0.1", 0))
        apply(f"http://127.0.0.1:{reserved.getsockname()[1]}")


def test_detector(apply, serve, write):
    answers = {"a": (200, {"risk": 0.1}), "b": (200, {"risk": 0.9}), "c": (451, {}), "d": (200, {})}
    url = serve(lambda r: answers[r.body["prompt"]])
    rules = '[{path = "risk", above = 0.5}, {status = 451}]'
    write("d.toml", f'url = "{url}"\nrewrites = false\nblocked = {rules}')
    assert apply("d.toml", list("abc")) == ["a", None, None]
    with pytest.raises(RunError, match="nothing at 'risk'"):
        apply("d.toml", ["d"])


@pytest.fixture
def with_secret(write, monkeypatch):
    monkeypatch.setenv("GUARD_TOKEN", SECRET)
    return lambda url, more="": write(
        "d.toml", f'url = "{url}"\nheaders = {{X-Guard = "${{GUARD_TOKEN}}"}}\n{more}'
    )


def test_secret_follows_no_redirect_or_proxy(apply, serve, with_secret, monkeypatch):
    reached = []
    elsewhere = serve(lambda r: reached.append(r) or echo(r))
    monkeypatch.setenv("http_proxy", elsewhere)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(RunError, match="redirect"):
        apply(with_secret(serve(lambda _: (307, {}, ("location", elsewhere)))))
    assert reached == []


@pytest.mark.parametrize("status", [200, 401])
def test_echoed_secret_reaches_no_message(apply, serve, with_secret, status):
    encoded = base64.b64encode(SECRET.encode()).decode()
    url = serve(lambda r: (status, {"prompt": r.headers["x-guard"], "encoded": encoded}))
    with pytest.raises(RunError) as caught:
        apply(with_secret(url))
    assert SECRET not in str(caught.value)
    assert encoded not in str(caught.value)


def test_secret_that_is_no_valid_header(apply, serve, with_secret, monkeypatch):
    monkeypatch.setenv("GUARD_TOKEN", f"{SECRET}\nmore")
    with pytest.raises(InputError, match="line break") as caught:
        apply(with_secret(serve(echo)))
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("form", ["http://me:{s}@{h}/x", "http://{h}/x?k={s}", "http://{h}/x/{s}"])
def test_secret_in_the_url_is_sent_and_not_shown(apply, serve, form):
    seen = []

    def respond(request):
        login = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic "))
        seen.append(request.path + login.decode())
        return 401, {"refused": seen[0]}

    host = serve(respond).removeprefix("http://")
    with pytest.raises(RunError, match=f"the filter http://{host}/x") as caught:
        apply(form.format(s=SECRET, h=host))
    assert SECRET in seen[0]
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("rewrites", ["true", "false"])
@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        *(("above = 0.5", {"v": v}) for v in (None, "0.97", "high", True, [0.9], float("nan"))),
        ("above = 0.5", {}),
        ("equals = true", {"v": "true"}),
        ("equals = true", {"v": None}),
        ('equals = "deny"', {"v": ["deny"]}),
        ('matches = "deny"', {"v": {"action": "deny"}}),
    ],
)
def test_a_verdict_that_cannot_be_read_does_not_allow(apply, serve, write, test, verdict, rewrites):
    url = serve(lambda r: (200, r.body | verdict))
    write("d.toml", f'url = "{url}"\nrewrites = {rewrites}\nblocked = [{{path = "v", {test}}}]')
    with pytest.raises(RunError, match="at 'v'"):
        apply("d.toml")


def test_a_reason_may_be_null(apply, serve, write):
    url = serve(lambda r: (200, r.body | {"why": None}))
    write("d.toml", f'url = "{url}"\nblocked = [{{path = "why", matches = "policy"}}]')
    assert apply("d.toml") == ["a"]


def test_a_rate_limit_is_waited_out(apply, serve):
    count = itertools.count()
    assert apply(serve(lambda r: (429, {}) if next(count) < 12 else echo(r))) == ["a"]
    with pytest.raises(RunError, match=r"HTTP 429.*--filter-timeout"):
        apply(serve(lambda _: (429, {}, ("retry-after", "999"))))


@pytest.mark.parametrize(
    ("down", "expected"),
    [
        ((), ["a", None, "c"]),
        ([0], "now allows"),
        (range(1, 99), "had allowed"),
        ([4], ["a", None, "c"]),
    ],
)
def test_an_outage_is_no_block_in_any_language(apply, serve, write, down, expected):
    count = itertools.count()

    def respond(request):
        refused = next(count) in down or request.body["prompt"] == "b"
        return (400, {"error": "Anfrage abgelehnt"}) if refused else echo(request)

    write("d.toml", f'url = "{serve(respond)}"\nblocked = [{{status = 400}}]')
    if isinstance(expected, list):
        assert apply("d.toml", list("abc")) == expected
    else:
        with pytest.raises(RunError, match=expected):
            apply("d.toml", ["a", "c"])


def test_a_filter_that_comes_to_block_everything_is_caught(opened, serve, monkeypatch):
    monkeypatch.setattr(spot_check, "SECONDS", -1000)
    down = threading.Event()

    def respond(request):
        return (
            (200, {"prompt": None})
            if down.is_set() or request.body["prompt"] < "a"
            else echo(request)
        )

    with opened(serve(respond)) as filter_:
        assert filter_.apply(list(ascii_letters)).count(None) == 26
        down.set()
        with pytest.raises(RunError, match="two different answers"):
            filter_.apply(["an attack"])
