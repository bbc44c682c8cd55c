"""A model that follows a script, so that a test knows what the right verdict is."""

import zlib
from functools import cache

import numpy as np

from triaudit.api import Model, RequestFormat
from triaudit.core.requests import Reply
from triaudit.datasets.loading import load_tasks
from triaudit.models.interface import ModelInfo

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
            yield {r: Reply(self.script(self.tasks[r.group], r.text)) for r in batch}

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
