"""Each thread's own copy of the most frequent rows.

Threads update the matrices without locks. That is cheap for rare words, but the rows of frequent
ones would bounce between the cores' caches, and two threads can then be slower than one. So each
thread works on a copy of those, and adds its changes to the shared rows after each run.

Whole changes overshoot when several threads have each carried a row to the same place. A row used n
times in a run goes about 1 - exp(-3 * learning rate * n) of the way there, so its change is scaled
down until all the threads together go the way once.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from w2vcore.arrays import Doubles, Floats, Ids
from w2vcore.jit import kernel
from w2vcore.training.sampling import Sampler, Samples
from w2vcore.training.step import Loss, Step
from w2vcore.training.weights import Weights

# Over all threads. With more, the scaling slows the learning of words that need every step.
_MOST_COPIES = 2048
_PULL = 3.0


@dataclass(frozen=True)
class Replicas:
    """The copies are spare rows of the matrices, so the kernels need not know of them."""

    threads: int
    words: int
    uses: Doubles  # (2, copied rows): expected in one run, as an input and as an output

    @classmethod
    def plan(cls, sampler: Sampler, runs: int, threads: int) -> Self:
        kept = sampler.kept / runs
        as_noise = sampler.noise * kept.sum() * sampler.negative
        rows = min(np.count_nonzero(kept >= 1), _MOST_COPIES // threads) if threads > 1 else 0
        return cls(threads, len(kept), np.stack([kept[:rows], (kept + as_noise)[:rows] / 2]))

    @property
    def extra_rows(self) -> int:
        return self.threads * int(self.uses.shape[1])

    def wrap(self, step: Step, weights: Weights, thread: int) -> Step:
        """`step`, working on this thread's copies."""
        rows = self.uses.shape[1]
        if rows == 0:
            return step
        offset = self.words + thread * rows
        copies = []
        for matrix, uses in zip((weights.inputs, weights.outputs), self.uses, strict=True):
            shared, own = matrix[:rows], matrix[offset : offset + rows]
            own[:] = shared
            copies.append((shared, own, own.copy(), uses))

        def step_and_merge(samples: Samples, rate: float) -> Loss:
            _redirect(samples.words, samples.targets.reshape(-1), rows, offset)
            loss = step(samples, rate)
            for copy in copies:
                _merge(*copy, _PULL * rate, self.threads)
            return loss

        return step_and_merge


@kernel
def _redirect(words: Ids, targets: Ids, rows: int, offset: int) -> None:
    for ids in (words, targets):
        for i in range(len(ids)):
            ids[i] += offset if ids[i] < rows else 0


@kernel
def _merge(
    shared: Floats, own: Floats, before: Floats, uses: Doubles, pull: float, threads: int
) -> None:
    for row in range(len(shared)):
        scale = np.float32(1 / max(1.0, threads * (1 - np.exp(-pull * uses[row]))))
        for d in range(shared.shape[1]):
            value = shared[row, d] + scale * (own[row, d] - before[row, d])
            shared[row, d] = own[row, d] = before[row, d] = value
