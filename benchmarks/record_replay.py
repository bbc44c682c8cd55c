"""Record a real model's replies to an audit's prompts, for gpu.py to replay.

Tokens are renumbered in order of first use. That keeps their lengths and repeats, which is all
that the replay needs, and none of the dataset's text.
"""

import gzip
import json
from pathlib import Path

from workload import distinct_prompts

from triaudit.cache import Cache
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.engine.sequence import Sequence, unpack
from triaudit.models.format import RequestFormat

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
EVERY = 14


def main():
    prompts = distinct_prompts(EVERY, ("identity", "combined"))
    with Cache() as cache:
        engine = LocalModel(MODEL, RequestFormat(), LoadOptions(), cache).engine()
    encoded = engine.codec.encode_prompts(list(prompts))
    limit = engine.codec.format.max_new_tokens
    sequences = [
        Sequence.start(ids, limit, task)
        for ids, task in zip(encoded, prompts.values(), strict=True)
    ]
    list(engine.extend(sequences))
    numbers = {}

    def renumber(ids):
        return [numbers.setdefault(token, len(numbers)) for token in ids]

    requests = [
        {
            "group": sequence.group,
            "prompt": renumber(ids),
            "reply": renumber(unpack(sequence.reply)),
        }
        for ids, sequence in zip(encoded, sequences, strict=True)
    ]
    text = json.dumps({"model": MODEL, "every": EVERY, "requests": requests})
    Path(__file__).with_name("replay.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
