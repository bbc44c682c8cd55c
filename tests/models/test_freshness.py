"""Which cached replies of a server a job may use. Each job opens the cache once."""

import itertools
import time
from contextlib import closing, suppress

import pytest
from scripted_server import ScriptedServer

from triaudit.api import Gateway, Progress, RequestFormat, ServerOptions
from triaudit.cache import Cache
from triaudit.models import cached
from triaudit.models.interface import Query, Work
from triaudit.models.served.freshness import RESUMABLE_SECONDS, SPOT_CHECKS
from triaudit.models.served.model import ServedModel

QUERIES = [Query.of_text(f"# {n:02}", str(n // 4), "Task") for n in range(24)]


@pytest.fixture
def server():
    with ScriptedServer(lambda _: "old") as running:
        yield running


def served(server, cache, deployment=None, gateway=None):
    options = ServerOptions(server.url, deployment_id=deployment, retries=0)
    return closing(ServedModel("m", RequestFormat(), options, cache, print, gateway))


def in_rounds(model, cache, queries=QUERIES):
    return [
        reply.text
        for start in range(0, len(queries), 12)
        for _, reply in cached.replies(model, queries[start:][:12], cache, Progress(), Work())
    ]


def job(server, queries=QUERIES, *, interrupted=False, **identity):
    """The replies, and how many requests they took."""
    server.calls = []
    with suppress(KeyboardInterrupt), Cache() as cache, served(server, cache, **identity) as model:
        texts = in_rounds(model, cache, queries)
        if interrupted:
            raise KeyboardInterrupt
    return texts, sum(not call.is_probe for call in server.calls)


@pytest.mark.parametrize("deployment", [None, ""])
def test_with_no_id_a_change_to_one_reply_is_seen(server, deployment):
    job(server, deployment=deployment)
    server.script = lambda call: "new" if "# 07" in call.text else "old"
    texts, asked = job(server, deployment=deployment)
    assert (texts.count("new"), asked) == (1, 24)


def test_a_job_asks_each_request_once_and_checks_none_of_its_own(server):
    assert job(server, QUERIES * 2)[1] == 24


def test_a_model_that_serves_two_jobs_is_asked_twice(server):
    with Cache() as first, served(server, first) as model:
        for _ in range(2):
            with Cache() as cache:
                in_rounds(model, cache)
    assert sum(not call.is_probe for call in server.calls) == 48


def test_an_interrupted_job_resumes_once(server):
    job(server, QUERIES[:16], interrupted=True)
    job(server, [])  # as a dry run does
    assert job(server)[1] == 8 + SPOT_CHECKS
    assert job(server)[1] == 24


def test_interruptions_do_not_stretch_the_day(server, monkeypatch):
    began = time.time()
    for days, asked in [(0, 24), (0.9, SPOT_CHECKS), (1.1, 24)]:
        monkeypatch.setattr(time, "time", lambda d=days: began + d * RESUMABLE_SECONDS)
        assert job(server, interrupted=True)[1] == asked


def test_an_id_keeps_replies_until_it_changes(server):
    assert [job(server, deployment=name)[1] for name in "aab"] == [24, SPOT_CHECKS, 24]


def test_a_gateway_needs_an_id_of_its_own(server):
    for own, asked in [(None, range(24, 25)), ("rules-1", range(SPOT_CHECKS, SPOT_CHECKS + 4))]:
        gateway = Gateway(base_url=server.url, deployment_id=own)
        job(server, deployment="a", gateway=gateway)
        assert job(server, deployment="a", gateway=gateway)[1] in asked


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("first", [{"deployment": "a"}, {"interrupted": True}])
def test_a_spot_check_retires_another_model_s_replies(server, first, noisy):
    job(server, **first)
    count = itertools.count()
    server.script = lambda _: f"new {next(count) * noisy}"
    assert "old" not in job(server, deployment=first.get("deployment"))[0]


def test_noise_is_not_taken_for_another_model(server):
    count = itertools.count()
    server.script = lambda call: str(next(count)) if "1" in call.prompt else "old"
    before, _ = job(server, deployment="a")
    assert sorted(job(server, deployment="a")[0]) == sorted(before)
