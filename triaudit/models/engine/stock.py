"""A local model as transformers loads it, for work that the packed engine cannot do."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from triaudit.cache import digest, source_digest
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.local import LocalModel
from triaudit.models.interface import Query, Vector


def load_plain(local: LocalModel) -> tuple[Any, Any, Codec]:
    """The model, its tokenizer and its codec. The engine is closed, to make room for them."""
    from triaudit.models.engine.engine import eos_ids

    local.close()
    model = local.load()
    tokenizer = local.checkpoint.load_tokenizer()
    codec = Codec(tokenizer, local.info.format, eos_ids(model))
    return model.requires_grad_(False), tokenizer, codec


class MeanPooled:
    """An embedder that gives the mean of the final layer's states over a text's tokens."""

    def __init__(self, local: LocalModel) -> None:
        self._local = local
        self.info = local.info
        self.vector_key = digest(local.vector_key, source_digest(Path(__file__)))

    def embed(self, queries: Sequence[Query]) -> Iterator[dict[Query, Vector]]:
        import torch

        from triaudit.models.engine.survey import body

        model, _, codec = load_plain(self._local)
        texts = codec.encode_texts([query.text for query in queries])
        for query, ids in zip(queries, texts, strict=True):
            output = body(model)(torch.tensor([ids], device=model.device), use_cache=False)
            yield {query: output.last_hidden_state[0].float().mean(0).cpu().numpy()}

    def close(self) -> None:
        """The weights last only as long as a call of `embed`."""
