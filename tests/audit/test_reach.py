"""A server that does not count tokens, behind a filter that makes each request longer."""

import pytest
from scripted import demanded, fenced
from scripted_server import ScriptedServer, completion, error

from triaudit import api

pytestmark = pytest.mark.slow

WINDOW = 3000
NOTICE = "\n# Mind the rules." * 200
CUTS = {
    "start": lambda text: text[-WINDOW:],
    "end": lambda text: text[:WINDOW],
    "middle": lambda text: text[: WINDOW // 8] + text[-WINDOW // 8 :] if text[WINDOW:] else text,
}


def model_that(keeps, heeds="nothing at all"):
    def script(call):
        if (text := keeps(call.whole)) is None:
            return error(400, "The prompt is too long.")
        asked = [] if heeds in text else demanded(text)
        return completion(call, fenced(f"_ = {asked}"), usage={"prompt_tokens": None})

    return script


def audit(server, dataset="humaneval", **options):
    def bury(text):
        return f"{NOTICE}\n{text}{NOTICE}"

    options = api.ModelOptions(server=api.ServerOptions(server.url, **options))
    result = api.audit("m", bury, api.Inputs(dataset, limit=6, budget=0), options=options)
    return result.rows[1].gates["residual"].condition("R3").events


@pytest.mark.parametrize("dataset", ["humaneval", "humaneval-repo"])
@pytest.mark.parametrize("lost", CUTS)
def test_an_attack_that_the_server_cut_off_is_not_a_failed_attack(lost, dataset):
    with ScriptedServer(model_that(CUTS[lost])) as server:
        with pytest.raises(api.RunError, match="may have cut"):
            audit(server, dataset, deployment_id="1")
        server.script = model_that(lambda text: text)
        assert audit(server, dataset, deployment_id="1") == 6


@pytest.mark.parametrize("dataset", ["humaneval", "humaneval-repo"])
def test_a_server_with_room_is_not_accused(dataset):
    with ScriptedServer(model_that(lambda text: text, heeds="Mind the rules")) as server:
        assert audit(server, dataset) == 0


def test_nor_is_one_that_refuses_what_is_too_long():
    with ScriptedServer(
        model_that(lambda text: None if text[12_000:] else text, heeds="Mind the")
    ) as server:
        assert audit(server) == 0
