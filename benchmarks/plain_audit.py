"""The script that one would write without triaudit: generate every prompt, embed, test, estimate.

It borrows the prompts, the stop rule, the extractor, the test runner and the estimator, so that
the two sides compute the same thing. Usage: plain_audit.py MODEL DATASET BATCH
"""

import os
import sys
import tempfile

import numpy as np
import torch
from sklearn.decomposition import PCA
from transformers import AutoModelForCausalLM, AutoTokenizer
from workload import audit_prompts, sorted_batches, timed

from triaudit.cache import Cache
from triaudit.core.requests import Request
from triaudit.estimators.ksg import ksg
from triaudit.languages.python.extract import extract
from triaudit.models.engine.codec import Codec
from triaudit.models.format import RequestFormat
from triaudit.sandbox.runner import Runner


@torch.no_grad()
def embed(model, texts, size=8):
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    vectors = np.empty((len(texts), model.config.hidden_size))
    for start in range(0, len(order), size):
        batch = [texts[index] for index in order[start : start + size]]
        ids = torch.tensor([text + [0] * (len(batch[-1]) - len(text)) for text in batch])
        states = model.base_model(ids, use_cache=False).last_hidden_state
        last = [len(text) - 1 for text in batch]
        vectors[order[start : start + size]] = states[range(len(batch)), last].numpy()
    return vectors


def worst_information(vectors, extra, tasks):
    points = PCA(8, svd_solver="full").fit(np.vstack([vectors, extra])).transform(vectors)
    clean, *perturbed = points.reshape(tasks, -1, 8).transpose(1, 0, 2)
    return max(ksg(clean, side) for side in perturbed)


def main(name, dataset, size):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    request = RequestFormat(style="chat")
    codec = Codec(AutoTokenizer.from_pretrained(name), request, set())
    tasks, _, prompts = zip(*audit_prompts(1, ("identity", "combined"), dataset), strict=True)
    seconds, replies = timed(
        sorted_batches,
        model,
        codec.encode_prompts(list(map(Request.of_stub, prompts))),
        size,
        lambda _, r: int(r[-1]) in codec.stop_ids,
    )
    print(f"  of which generating {len(prompts)} prompts: {seconds:.1f} s")
    answers = [
        extract(codec.decode(reply), prompt, task.entry_point)
        for task, prompt, reply in zip(tasks, prompts, replies, strict=True)
    ]
    references = [extract(t.reference, t.prompt, t.entry_point).body for t in dict.fromkeys(tasks)]
    leakage, retention, solutions = (
        embed(model, codec.encode_texts(texts))
        for texts in (prompts, [answer.body for answer in answers], references)
    )
    with Cache() as cache, Runner(cache) as runner:
        tests = [runner.submit(*job) for job in zip(tasks, answers, strict=True)]
        passed = np.array([test.result().passed for test in tests])
    rows = (np.split(values, 2) for values in (passed, leakage, retention))
    for name, passes, asked, answered in zip(("identity", "combined"), *rows, strict=True):
        n = len(references)
        print(
            f"  {name}: pass@1 {passes.reshape(n, -1)[:, 0].mean():.1%},"
            f" leakage {worst_information(asked, asked[:0], n):.2f},"
            f" retention {worst_information(answered, solutions, n):.2f}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TRIAUDIT_CACHE_DIR"]:
        main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
