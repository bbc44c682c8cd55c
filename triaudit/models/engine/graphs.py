"""Small steps replay a CUDA graph, since launching their kernels outlasts running them."""

import warnings
from collections.abc import Callable
from functools import partial
from math import inf
from time import perf_counter

import torch
from torch import Tensor

_SIZES = (128, 256, 512, 768, 1024, 2048, 3072, 4096)
_ALWAYS_SMALL = 768

Forward = Callable[[Tensor], Tensor]


class Graphs:
    def __init__(self, *, enabled: bool) -> None:
        self._sizes = _SIZES if enabled else ()
        self._seen: set[int] = set()
        self._captured: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._launch = self._per_token = inf  # the fewest seconds that either has taken

    def clear(self) -> None:
        self._captured.clear()

    def size_for(self, tokens: int) -> int | None:
        """None if filling a graph up would cost more than it saves, as it does in a large model."""
        size = next((size for size in self._sizes if size >= tokens), None)
        if size and (size <= _ALWAYS_SMALL or size * self._per_token < 1.25 * self._launch):
            return size
        return None

    def launch(self, forward: Forward, table: Tensor) -> Tensor:
        """With no graph. A table has a column for each token."""
        started = perf_counter()
        output = forward(table)
        self._launch = min(self._launch, perf_counter() - started)
        torch.cuda.current_stream().synchronize()
        self._per_token = min(self._per_token, (perf_counter() - started) / table.shape[1])
        return output

    def run(self, forward: Forward, table: Tensor, size: int) -> Tensor:
        """A size is captured on its second use, when its kernels are loaded."""
        if size not in self._seen:
            self._seen.add(size)
            return self.launch(partial(self._rehearse, forward), table)
        if size not in self._captured:
            graph = torch.cuda.CUDAGraph()
            pool = next((other.pool() for other, _, _ in self._captured.values()), None)
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                self._captured[size] = graph, table, forward(table)
        graph, inputs, output = self._captured[size]
        inputs.copy_(table)
        graph.replay()
        return output

    def _rehearse(self, forward: Forward, table: Tensor) -> Tensor:
        """A pass that waits for the GPU, as a choice of experts may, cannot be captured."""
        with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
            try:
                return forward(table)
            except RuntimeError as error:
                if "synchronizing" not in str(error):
                    raise
            finally:
                torch.cuda.set_sync_debug_mode("default")
        self._sizes = ()
        return forward(table)
