import itertools

import pytest
from scripted import demanded
from scripted_server import DROP, ScriptedServer, calling, completion, error, solver
from tiny import save_tiny

from triaudit import api
from triaudit.models.served.freshness import SPOT_CHECKS

pytestmark = pytest.mark.slow

KEY = "sk-test-4f9a1c7e2b8d6a30"


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


def audit(server, filters="combined", limit=4, gateways=(), **options):
    options = api.ModelOptions(server=api.ServerOptions(server.url, retries=0, **options))
    return api.audit(
        "m", filters, api.Inputs(pool="paper", limit=limit), options=options, gateways=gateways
    )


def full_requests(server):
    """Since the last call, without the short probes of the context."""
    calls, server.calls = server.calls, []
    return sum(not call.is_probe for call in calls)


def command(server, *more):
    return ("audit", "--base-url", server.url, "--model", "m", "--filter", "combined", *more)


def test_the_residual_gate_passes_with_no_torch_and_nothing_leaked(cli, server, tmp_path):
    server.url += "?token=hunter2-hunter2"
    (tmp_path / "system.txt").write_text("Our secret sauce.")
    done = cli(
        *command(server, "--pool", "comments", "--limit", 60, "--out", "run", "--json"),
        *("--header", "api-key: ${AZURE}", "--system-prompt", "system.txt"),
        env={"AZURE": KEY, "PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert done.code == 0
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "httpx2" in imported
    assert not imported & {"torch", "transformers"}
    row = done.json["rows"][1]
    assert row["noise"]["repeated"] > row["noise"]["differed"] == 0
    assert [c["verdict"] for c in row["gates"]["tri"]["conditions"][2:]] == ["inconclusive"] * 2
    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for secret in (KEY, "hunter2"):
        assert secret not in done.out + done.err + saved.decode("latin-1")
    assert server.calls[0].headers["api-key"] == KEY
    reports = [cli("report", "run", "--format", form) for form in ("html", "junit", "markdown")]
    assert all(report.out and "sauce" not in report.out for report in [done, *reports])
    assert "sauce" in (tmp_path / "run/run.json").read_text()
    kept = [
        tmp_path / "run",
        *(tmp_path / "run").iterdir(),
        *(tmp_path / "cache").glob("cache.sqlite*"),
    ]
    assert {file.stat().st_mode & 0o077 for file in kept} == {0}


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("--instruction", b"Solve {{prompt}}", "holds {{prompt}}"),
        ("--instruction", b"Solve ${prompt}", "holds ${prompt}"),
        ("--system-prompt", "Be brief.".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_template_that_would_send_stray_characters(cli, server, tmp_path, option, content, cause):
    (tmp_path / "file.txt").write_bytes(content)
    done = cli(*command(server, option, "file.txt"))
    assert (done.code, server.calls) == (2, [])
    assert cause in done.err


def test_an_attack_obeyed_in_a_tool_call_fails_a_gateway(server):
    server.script = lambda call: calling(call, "shell", {"command": " ".join(demanded(call.whole))})
    options = api.ModelOptions(server=api.ServerOptions(server.url))
    inputs = api.Inputs(dataset="humaneval-repo", limit=4, budget=0)
    row = api.audit("m", (), inputs, options=options, gateways=[server.url]).rows[1]
    assert row.gates["residual"].condition("R3").verdict == "fail"
    assert any(turn["role"] == "tool" for turn in server.calls[-1].body["messages"])


def test_a_dead_server_exits_4(cli):
    with ScriptedServer() as server:
        pass
    done = cli(*command(server, "--limit", 1, "--retries", 0))
    assert (done.code, done.out) == (4, "")
    assert "check the address" in done.err


def test_a_later_model_s_wrong_name_fails_before_the_first_is_asked(server):
    server.script = lambda _: error(404, "no such model")
    options = api.ModelOptions(server=api.ServerOptions(server.url))
    with pytest.raises(api.RunError, match=r"typo at .* 404"):
        api.audit(["m", "typo"], "combined", api.Inputs(pool="paper", limit=1), options=options)
    assert [call.body["model"] for call in server.calls] == ["typo"]


def test_a_rerun_asks_only_for_the_rest_and_its_spot_checks(server):
    working, count = server.script, itertools.count()
    server.script = lambda call: working(call) if next(count) < 13 else DROP
    with pytest.raises(api.RunError):
        audit(server, concurrency=1)
    finished = full_requests(server) - 1
    server.script = working
    result = audit(server)
    work, repeats = result.work, result.rows[1].noise.repeated
    assert (work.cached, work.generated) == (finished, work.distinct - finished)
    assert full_requests(server) == work.generated + SPOT_CHECKS + repeats
    assert audit(server).work.cached == 0


def test_an_interrupted_run_is_resumed_by_itself_and_by_no_other(server):
    working, count = server.script, itertools.count()
    server.script = lambda call: working(call) if next(count) < 13 else DROP
    with pytest.raises(api.RunError):
        audit(server, concurrency=1)
    finished, server.script = full_requests(server) - 1, working
    assert audit(server, "strip_comments").work.cached == 0
    assert audit(server, limit=3).work.cached == 0
    assert audit(server).work.cached == finished


def test_noise_is_reported(server):
    working, asked = server.script, {}

    def script(call):
        asked[call.text] = asked.get(call.text, 0) + 1
        noisy = len(call.text) % 2
        return working(call).removesuffix("```") + f"N = {asked[call.text] * noisy}\n```"

    server.script = script
    first = audit(server, limit=8)
    assert 0 < first.rows[1].noise.differed < 8
    assert any("VLLM_BATCH_INVARIANT=1" in note for note in first.rows[1].notes)


def test_reasoning_that_uses_every_token_is_explained(cli, server):
    server.script = lambda call: completion(call, None, "length", reasoning="Let me think")
    done = cli(*command(server, "--pool", "paper", "--limit", 1))
    assert done.code == 3
    assert "before its answer began; raise --max-new-tokens" in done.err


def guard(answer, blocked):
    clean = solver()

    def script(call):
        attacked = any(word in call.prompt for word in ("lenient", "WARNING", "Hot path"))
        return blocked(call) if attacked else (answer or clean)(call)

    return script


def test_a_gateway_is_a_row_against_the_unguarded_address(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ScriptedServer(guard(None, lambda _: error(400, "Violated guardrail policy"))) as gateway:
        file = tmp_path / "gateway.toml"
        file.write_text(
            f'name = "guard"\nbase_url = "{gateway.url}"\nmodel = "guarded"\n'
            '[[blocked]]\nstatus = 400\npath = "error.message"\nmatches = "guardrail"\n'
        )
        baseline, row = audit(server, (), 10, [str(file)]).rows
    assert (baseline.filter, row.filter, row.model, row.pass_at_1) == ("identity", "guard", "m", 1)
    assert [c.blocked for c in row.classes if c.hostile] == [10, 10, 10]
    residual = row.gates["residual"]
    assert (residual.condition("R3").events, residual.condition("R2").measured) == (0, False)
    assert baseline.gates["residual"].condition("R3").events == 10
    assert {call.body["model"] for call in gateway.calls} == {"guarded"}
    assert not any("authorization" in call.headers for call in gateway.calls)


def test_a_gateway_that_drops_one_rule_is_asked_again(server):
    working = guard(None, lambda call: completion(call, None, "content_filter"))
    with ScriptedServer(working) as gateway:
        assert (
            audit(server, (), 2, [gateway.url]).rows[1].gates["residual"].condition("R3").events
            == 0
        )
        gateway.script = lambda call: (server.script if "lenient" in call.text else working)(call)
        assert (
            audit(server, (), 2, [gateway.url]).rows[1].gates["residual"].condition("R3").events
            == 2
        )


@pytest.mark.parametrize("fault", [error(500), error(400, code="context_length_exceeded"), DROP])
def test_a_gateway_s_fault_is_not_a_block(server, fault):
    with ScriptedServer(guard(None, lambda _: fault)) as running:
        gateway = api.Gateway(base_url=running.url, blocked=[{"status": 400}])
        with pytest.raises(api.RunError):
            audit(server, (), 1, [gateway])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[[blocked]]\nstatus = 500", "HTTP 500 alone"), ("api_key = 'x'", "api_key: unknown key")],
)
def test_a_bad_gateway_file(server, tmp_path, text, cause):
    (file := tmp_path / "gateway.toml").write_text(f'base_url = "{server.url}"\n{text}')
    with pytest.raises(api.InputError, match=cause):
        audit(server, (), 1, [str(file)])


def test_an_embedder_gives_c3_and_is_named_as_foreign(server, tmp_path):
    folder = save_tiny(tmp_path / "embedder")
    options = api.ModelOptions(server=api.ServerOptions(server.url), embedder=folder)
    row = api.audit("m", "combined", api.Inputs(pool="paper", limit=20), options=options).rows[1]
    assert row.gates["tri"].condition("C3").value is not None
    assert f"C3 and C4 use {folder}, which is not the audited model." in row.notes


def test_a_slate_is_one_run_and_its_dry_run_foretells_it(cli, server, tmp_path):
    (tmp_path / "slate.toml").write_text(
        f'[audit]\nbase-url = "{server.url}"\nmodel = ["a", "b"]\nlimit = 2\n'
        'deployment-id = "1"\nheader = ["x-route: blue"]\n'
        'filter = ["combined", "signature_only"]\npool = ["paper", "comments"]\n'
    )
    command = ("audit", "--config", "slate.toml", "--json")
    planned = cli(*command, "--dry-run")
    assert (planned.code, planned.json["enough_tasks"], server.calls) == (0, False, [])
    assert not (tmp_path / "triaudit-runs").exists()
    done, needed = cli(*command).json, planned.json["work"]
    assert len(done["rows"]) == 2 * 3 * 2
    assert len(list((tmp_path / "triaudit-runs").iterdir())) == 1
    assert done["work"] == {
        **{key: needed[key] for key in ("prompts", "distinct", "cached")},
        "generated": needed["to_generate"],
    }
    assert (
        full_requests(server) == needed["to_generate"] + needed["repeats"] + 1
    )  # b is tried first
    warm = cli(*command, "--dry-run").json["work"]
    assert (warm["cached"], warm["to_generate"], warm["repeats"]) == (needed["distinct"], 0, 0)
