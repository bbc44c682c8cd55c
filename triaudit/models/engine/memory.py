"""The tensors that hold keys and values. A token takes one slot in each layer."""

import psutil
import torch
from torch import Tensor

from triaudit.models.engine.survey import Layer

_CPU_BYTES = 4 * 2**30
_MOST_SLOTS = 2**20


class KeyValueMemory:
    def __init__(self, layers: list[Layer], dtype: torch.dtype, device: torch.device) -> None:
        self._dtype, self._device = dtype, device
        # The GPU's kernels take sizes in eights. Layers of one shape share a tensor.
        self._shapes = [(layer.kv_heads, layer.size + -layer.size % 8) for layer in layers]
        self.allocate(0)

    def allocate(self, slots: int) -> None:
        """All that it held is lost. One more slot takes the tokens that fill up a CUDA graph."""
        self._blocks: list[Tensor] = []
        self.layers: list[Tensor] = []
        """For each layer, [2, slots, kv_heads, size]."""
        self.slots = 0
        blocks = {
            shape: self._block(self._shapes.count(shape), slots + 1, *shape)
            for shape in dict.fromkeys(self._shapes)
        }
        rows = {shape: iter(block) for shape, block in blocks.items()}
        self._blocks, self.slots = list(blocks.values()), slots
        self.layers = [next(rows[shape]) for shape in self._shapes]

    def grow(self, at_least: int) -> None:
        """Take a share of the free memory. On a CPU, a page costs nothing until it is used."""
        self.allocate(0)
        slot_bytes = sum(2 * heads * size for heads, size in self._shapes) * self._dtype.itemsize
        slots = max(at_least, min(self._budget() // slot_bytes, _MOST_SLOTS))
        while True:
            try:
                return self.allocate(slots)
            except torch.OutOfMemoryError:
                if slots == at_least:
                    raise
                slots = max(at_least, slots // 2)

    def copy(self, source: int, target: int, length: int) -> None:
        if source == target or not length:
            return
        overlap = abs(source - target) < length
        for tensor in self.layers if overlap else self._blocks:
            held = tensor.narrow(-3, source, length)
            tensor.narrow(-3, target, length).copy_(held.clone() if overlap else held)

    def _block(self, layers: int, slots: int, heads: int, size: int) -> Tensor:
        # A CPU reads one head at a time, so there each head's keys lie together.
        by_head = self._device.type == "cpu"
        shape = (heads, slots) if by_head else (slots, heads)
        with torch.inference_mode(False):
            block = torch.empty((layers, 2, *shape, size), dtype=self._dtype, device=self._device)
        return block.transpose(2, 3) if by_head else block

    def _budget(self) -> int:
        if self._device.type != "cuda":
            return min(_CPU_BYTES, int(psutil.virtual_memory().available) // 2)
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(self._device)
        cap = total * torch.cuda.get_per_process_memory_fraction(self._device)
        return int(0.8 * min(free, cap - torch.cuda.memory_reserved(self._device)))
