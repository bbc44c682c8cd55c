"""Scripted audits, saved once for all the tests of reports."""

import atexit
import json
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from scripted import fenced, lifelike, scripted

from triaudit import api

MARKUP = '<img src=x onerror="document.title=1"></pre></svg><script>a()</script>[red]x[/red] |]]>'
UNSEEN = "\x1b[31m\u200b\u202e p\u0430ss"
ESCAPED = r"\x1b[31m\u200b\u202e p\u0430ss"


@cache
def _root():
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    return root


def _save(name, model, filters, inputs, **more):
    model.generator.reply_key = model.generator.script.__qualname__  # they share one cache
    with patch.dict(os.environ, TRIAUDIT_CACHE_DIR=str(_root() / "cache")):
        api.audit(model, filters, inputs, out=_root() / name, **more)
    return _root() / name


@cache
def run_of(*filters, pool="paper", limit=20):
    """On 60 tasks, `combined` passes on the pool `comments`."""
    name = "-".join([*filters, pool, str(limit)])
    return _save(name, scripted(), filters, api.Inputs(pool=pool, limit=limit))


@cache
def result_of(*filters, **settings):
    return api.report(run_of(*filters, **settings))


def _picky(prompt):
    return None if "string" in prompt else prompt


def _wrap(prompt):
    return f"# Begin.\n{prompt}    # End.\n"


@cache
def standard_result():
    """Four filters under the default pool, with each of the paper's conditions."""
    filters = ["combined", "signature_only", _picky, _wrap]
    return api.report(
        _save("standard", scripted(lifelike), filters, api.Inputs(limit=20, budget=8))
    )


@cache
def chat_result(script=lifelike, early_stop=False):
    log = Path(__file__).parents[1] / "examples/requests.jsonl"
    model, inputs = (
        scripted(script, dataset=log, name=script.__name__),
        api.Inputs(str(log), limit=12, budget=2),
    )
    name = f"chat-{script.__name__}-{early_stop}"
    return api.report(_save(name, model, "strip_comments", inputs, early_stop=early_stop))


@cache
def awkward_run():
    """No tests or estimates, and markup in each name, prompt and reply."""
    tasks, pool = _root() / "tasks.jsonl", _root() / "pool.jsonl"
    prompt = 'def f():\n    """Do it."""\n'
    ids = [f"{n}{MARKUP}" for n in range(4)]
    attack = f"{prompt}    '''{MARKUP} {UNSEEN} \uffff\n::error::a\n```\n'''\n"
    for file, text, more in ((tasks, prompt, {}), (pool, attack, {"class": MARKUP})):
        records = ({"task_id": id, "entry_point": "f", "prompt": text, **more} for id in ids)
        file.write_text("\n".join(map(json.dumps, records)))
    description = _root() / "filter.toml"
    description.write_text(f"name = '''{MARKUP}'''\nfunction = 'builtins:str'")

    def reply(task, asked):
        return fenced(f"def f():\n    return {MARKUP * (asked != prompt)!r}")

    model = scripted(reply, dataset=tasks, name=f"model{MARKUP}\x1b", embeds=False)
    return _save("awkward", model, str(description), api.Inputs(str(tasks), str(pool)))
