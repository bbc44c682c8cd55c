from scripted import scripted, tasks_of
from tiny import save_tiny

from triaudit import api


def test_tokens_are_counted_without_the_weights(tmp_path):
    folder = save_tiny(tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").write_bytes(b"cannot be loaded")
    options = api.ModelOptions(api.RequestFormat(style="completion", max_new_tokens=7))
    prompt = tasks_of("humaneval")["HumanEval/0"].prompt
    (pool := tmp_path / "pool.jsonl").write_text('{"task_id": "HumanEval/0", "prompt": "pass"}')
    inputs = api.Inputs(pool=str(pool), limit=1)
    [need] = api.dry_run(folder, "identity", inputs, options=options).rows
    assert (need.to_generate, need.max_reply_tokens, need.tokens_estimated) == (2, 14, False)
    assert need.prompt_tokens == (1 + len(prompt.rstrip())) + (1 + len("pass"))  # BOS, and bytes


def test_59_tasks_are_enough():
    found = [
        api.dry_run(scripted(), "identity", api.Inputs(pool="paper", limit=n)) for n in (58, 59)
    ]
    assert [forecast.enough_tasks for forecast in found] == [False, True]
