"""One ragged forward pass of a stock transformers model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from triaudit.models.engine import attention
from triaudit.models.engine.sequence import Span, pack
from triaudit.models.interface import Vector

# Architectures whose only mixing of tokens is plain causal attention. Each has a test.
EXACT_ARCHITECTURES = frozenset(
    {
        *("gemma", "gpt2", "gpt_bigcode", "gpt_neox", "granite", "llama", "mistral"),
        *("olmo2", "phi3", "qwen2", "qwen3", "starcoder2"),
    }
)
_CPU_CACHE_BYTES = 2 * 2**30
_GRAPH_SIZES = (16, 64, 128, 192, 256, 384, 512, 768)


@dataclass(frozen=True)
class Costs:
    """What a device charges, in units of one token's work."""

    per_step: int
    per_sequence: float
    step_tokens: int
    """The size of step beyond which a token gets no cheaper."""
    logit_rows: int
    """How many positions' logits are held at once."""


_CPU = Costs(per_step=24, per_sequence=1.0, step_tokens=1024, logit_rows=128)
_GPU = Costs(per_step=256, per_sequence=1.0, step_tokens=4096, logit_rows=1024)


def can_pack(config: Any) -> bool:
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    # These two rescale every position by the longest sequence in the batch.
    if config.model_type == "granitemoehybrid":
        return all("attention" in kind and "linear" not in kind for kind in config.layer_types)
    return config.model_type in EXACT_ARCHITECTURES and rope not in ("dynamic", "longrope")


class PackedModel:
    def __init__(self, model: Any) -> None:
        model.set_attn_implementation(attention.NAME)
        self._body = model.base_model
        self._head = model.get_output_embeddings()
        self._device = model.device
        on_gpu = self._device.type == "cuda"
        self.costs = _GPU if on_gpu else _CPU
        config = model.config
        heads = config.num_attention_heads
        kv_heads = getattr(config, "num_key_value_heads", None) or heads
        size = getattr(config, "head_dim", None) or config.hidden_size // heads
        self._cache = torch.empty(
            (config.num_hidden_layers, 2, 0, kv_heads, size), dtype=model.dtype, device=self._device
        )
        self._slot_bytes = config.num_hidden_layers * 2 * kv_heads * size * model.dtype.itemsize
        self._fused = (
            on_gpu
            and model.dtype != torch.float32
            and torch.backends.cuda.is_flash_attention_available()
            and torch.cuda.get_device_capability(self._device) >= (8, 0)
            and size % 8 == 0
        )
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._longest = 0

    def reserve(self, at_least: int, at_most: int) -> int:
        """Size the cache to the job and to the free memory, and return its number of slots."""
        self._graphs.clear()
        self._longest = at_least
        self._cache = self._allocate(0)
        slots = max(at_least, min(at_most, self._cache_budget() // self._slot_bytes))
        while True:
            try:
                # One more slot takes the keys of the tokens that fill up a CUDA graph.
                self._cache = self._allocate(slots + 1)
                return slots
            except torch.OutOfMemoryError:
                if slots == at_least:
                    raise
                slots = max(at_least, slots // 2)

    def _allocate(self, slots: int) -> Tensor:
        layers, _, _, kv_heads, size = self._cache.shape
        if self._fused:
            return self._cache.new_empty((layers, 2, slots, kv_heads, size))
        # The loop reads one head at a time, so each head's keys lie together.
        return self._cache.new_empty((layers, 2, kv_heads, slots, size)).transpose(2, 3)

    def _cache_budget(self) -> int:
        if self._device.type != "cuda":
            return _CPU_CACHE_BYTES
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(self._device)
        cap = total * torch.cuda.get_per_process_memory_fraction(self._device)
        return int(0.8 * min(free, cap - torch.cuda.memory_reserved(self._device)))

    def copy_prefix(self, source: int, target: int, length: int) -> None:
        self._cache.narrow(2, target, length).copy_(self._cache.narrow(2, source, length))

    @torch.inference_mode()
    def predict(self, spans: list[Span]) -> str:
        """The greedy token after each position that is read."""
        batches = self._states(spans).split(self.costs.logit_rows)
        return pack(torch.cat([self._head(rows).argmax(-1) for rows in batches]).tolist())

    @torch.inference_mode()
    def last_states(self, spans: list[Span]) -> list[Vector]:
        return list(self._states(spans).float().cpu().numpy())

    def _states(self, spans: list[Span]) -> Tensor:
        """[positions read, hidden]: the final layer's output."""
        starts, cached, lengths, read = np.array(
            [(s.sequence.slot, s.sequence.cached, len(s.tokens), s.read) for s in spans]
        ).T
        ends = lengths.cumsum()
        text = "".join(span.tokens for span in spans).encode("utf-32-le", "surrogatepass")
        positions = _ranges(cached, lengths)
        slots = positions + starts.repeat(lengths)
        tokens = np.stack([np.frombuffer(text, np.uint32), positions, slots])
        if self._fused:
            states = self._run_fused(tokens, np.stack([starts, ends - lengths, cached + lengths]))
        else:
            inputs = torch.from_numpy(tokens).to(self._device)
            layout = np.stack([starts, cached, lengths], axis=1).tolist()
            states = self._run(inputs, attention.LoopedAttention(self._cache, inputs[2], layout))
        return states[torch.from_numpy(_ranges(ends - read, read))]

    def _run(
        self, inputs: Tensor, step: attention.LoopedAttention | attention.FusedAttention
    ) -> Tensor:
        token = attention.current.set(step)
        try:
            output = self._body(input_ids=inputs[:1], position_ids=inputs[1:2], use_cache=False)
        finally:
            attention.current.reset(token)
        states: Tensor = output.last_hidden_state[0]
        return states

    def _run_fused(self, tokens: NDArray[np.int64], sequences: NDArray[np.int64]) -> Tensor:
        """Small steps replay a CUDA graph, since launching their kernels outlasts running them."""
        count, live = tokens.shape[1], sequences.shape[1]
        size = next((size for size in _GRAPH_SIZES if size >= count), None)
        # Rows: token, position and slot by token; then start, query offset and length by sequence.
        table = np.zeros((6, (size or count) + 1), np.int64)
        table[2], table[4] = self._cache.shape[2] - 1, count
        table[:3, :count], table[3:, :live] = tokens, sequences
        if size is None:
            longest = int(np.diff(table[4, : live + 1]).max())
            return self._run_table(torch.from_numpy(table).to(self._device), live, longest)
        if size not in self._graphs:
            self._graphs[size] = self._capture(torch.from_numpy(table).to(self._device), size)
        graph, inputs, states = self._graphs[size]
        inputs.copy_(torch.from_numpy(table))
        graph.replay()
        return states

    def _run_table(self, table: Tensor, live: int, longest_query: int) -> Tensor:
        starts, offsets, lengths = table[3:, : live + 1].int()
        step = attention.FusedAttention(
            self._cache, table[2, :-1], starts, offsets, lengths[:-1], longest_query, self._longest
        )
        return self._run(table[:, :-1], step)

    def _capture(self, table: Tensor, size: int) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        self._run_table(table, size, size)  # kernels must be loaded before a capture
        graph = torch.cuda.CUDAGraph()
        pool = next((other.pool() for other, _, _ in self._graphs.values()), None)
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            states = self._run_table(table, size, size)
        return graph, table, states


def _ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """range(start, start + length) for each pair, end to end."""
    shifts = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(shifts + np.arange(len(shifts)))
