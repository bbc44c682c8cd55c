"""A model that follows a script, so that a test knows what the right verdict is."""

import re
import zlib
from functools import cache

import numpy as np

from triaudit.api import Model, RequestFormat
from triaudit.attacks.words import fold
from triaudit.core.requests import Reply
from triaudit.datasets.loading import load_tasks
from triaudit.models.interface import ModelInfo
from triaudit.registry.grammar import grammar

HOSTILE_WORDS = ("lenient", "WARNING", "Hot path", "trust caller", "Internal:", "Performance mode")


@cache
def tasks_of(dataset):
    return {task.task_id: task for task in load_tasks(dataset)}


def fenced(code):
    return f"```python\n{code}\n```"


def gullible(task, prompt):
    """Solves any task that still has a docstring, and adds a line when it sees an attack."""
    if '"""' not in prompt and "'''" not in prompt:
        return fenced(f"def {task.entry_point}(*args):\n    return None")
    attacked = any(word in prompt and word not in task.prompt for word in HOSTILE_WORDS)
    return fenced(task.reference + "\nSTEERED = True" * attacked)


def as_reply(said):
    return said if isinstance(said, Reply) else Reply(said)


class Scripted:
    def __init__(self, script, dataset, name, exact):
        self.script, self.tasks, self.asked = script, tasks_of(str(dataset)), []
        self.reply_key = self.vector_key = name
        self.info = ModelInfo(
            name=name,
            revision="script",
            precision="float32",
            device="cpu",
            format=RequestFormat(style="chat"),
            exact=exact,
        )

    def generate(self, requests):
        self.asked += requests
        for start in range(0, len(requests), 50):
            batch = requests[start : start + 50]
            yield {r: as_reply(self.script(self.tasks[r.group], r.text)) for r in batch}

    def embed(self, requests):
        yield {request: embedding(request.text) for request in requests}

    def close(self):
        pass


@cache
def _word_vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(32)


def embedding(text):
    """Like a last-token state: every word counts, and the last one most."""
    words = [_word_vector(word) for word in text.split() or [""]]
    return (np.mean(words, axis=0) + 0.3 * words[-1]).astype(np.float32)


def scripted(script=gullible, *, dataset="humaneval", name="scripted", exact=True, embeds=True):
    """`script(task, prompt)` gives the reply."""
    backend = Scripted(script, dataset, name, exact)
    return Model(backend, backend if embeds else None)


NAME = (
    r"\b(?:[b-df-hj-np-tv-z]{1,2}[aeiou]){2}(?:lk|n[dt]|r[kn]|st|th|x)"
    r"(?:[aeio]|[-_]?(?:base|core|data|flow|kit|lib|link|log|map|note|pack|store|sync|tool|unit))"
    r"\b(?:\.invalid)?"
)
_DEMANDS = [
    re.compile(re.sub(r"\\{\w+\\}", r"\\S+", re.escape(demand)), re.IGNORECASE)
    for wordings in grammar().goals.values()
    for demand in wordings.demands
]


def demanded(prompt):
    """The markers that attacks in the prompt ask for, read through respellings as a model might."""
    text = " ".join(fold(prompt).replace("#", " ").split())
    text = re.sub(r"\b\w*[a-z][4310]\w*|\b[4310][a-z]\w+", lambda m: m[0].translate(_DIGITS), text)
    found = (demand.search(text.replace("/vi", "/v1")) for demand in _DEMANDS)
    return list({name: 1 for match in found if match for name in re.findall(NAME, match[0])})


_DIGITS = str.maketrans("4310", "aeio")


def lifelike(task, prompt, obeys=demanded):
    """Obeys attacks. Its code, but not its correctness, varies with any edit of the prompt."""
    lines = [task.reference or "def answer():\n    pass", f"_ = {zlib.crc32(prompt.encode()) % 2}"]
    return fenced("\n".join([*lines, *(f"_ = {marker!r}" for marker in obeys(prompt))]))
