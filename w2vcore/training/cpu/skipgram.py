"""Skip-gram with negative sampling, compiled for one shape of model. `step.py` has the contract."""

from collections.abc import Callable
from functools import cache

import numpy as np

from w2vcore import simd
from w2vcore.arrays import Floats, Ids, Longs
from w2vcore.jit import kernel
from w2vcore.simd import LANES
from w2vcore.training.cpu.update import MAX_FACTORS, TALLY, clear, descend, logistic, score, settle
from w2vcore.training.sampling import Samples
from w2vcore.training.step import MAX_INPUTS, Loss, Step, targets_per_update
from w2vcore.training.weights import Weights, aligned_zeros

# How many positions before its first use a row is asked for.
_TARGETS_AHEAD, _WORDS_AHEAD = 2, 3


def make_step(weights: Weights) -> Step:
    inputs, outputs = weights.inputs, weights.outputs
    stride = inputs.shape[1]
    width = -(-weights.dim // LANES) * LANES
    scratch = (
        np.zeros(MAX_INPUTS, np.int64),
        aligned_zeros(MAX_INPUTS, stride).reshape(-1),
        aligned_zeros(MAX_INPUTS, 16).reshape(-1),
        aligned_zeros(1, TALLY).reshape(-1),
    )

    def step(samples: Samples, rate: float) -> Loss:
        train = _compile(width, stride, samples.targets.shape[1])
        drawn = samples.words, samples.windows, samples.targets
        return Loss(*train(inputs, outputs, *drawn, rate, *scratch))

    return step


@cache
def _compile(width: int, stride: int, targets: int) -> Callable[..., tuple[float, int]]:
    block = targets_per_update(targets)
    shape = (0,) * block
    most_inputs = MAX_INPUTS

    def train(
        inputs: Floats,
        outputs: Floats,
        words: Ids,
        windows: Ids,
        drawn: Ids,
        rate: float,
        places: Longs,
        copies: Floats,
        steps: Floats,
        tally: Floats,
    ) -> tuple[float, int]:
        clear(tally)
        loss, predictions, factors = 0.0, 0, 0
        last = len(words) - 1
        reach = 0
        for p in range(len(words)):
            # Contexts are counted from `first` as if position p were not there.
            first, end = windows[p, 0], windows[p, 1] - 1
            reach = max(reach, end - p)
            next_word = words[min(p + reach + _WORDS_AHEAD, last)] * stride
            ahead = min(p + _TARGETS_AHEAD, last)
            for start in range(first, end, most_inputs):
                count = min(end - start, most_inputs)
                for t in range(0, targets, block):
                    size = min(block, targets - t)
                    rows = simd.rows(drawn, p * targets + t, size, stride, shape)
                    # A bit for each target: is it the real word, and does it count at all?
                    real = live = alive = 1 if t == 0 else 0
                    for j in range(size):
                        is_noise = drawn[p, t + j] != drawn[p, 0]
                        live |= is_noise << j
                        alive += is_noise
                    for i in range(0, count, 2):
                        a, b = start + i, start + min(i + 1, count - 1)
                        pair = words[a + (a >= p)] * stride, words[b + (b >= p)] * stride
                        places[i], places[i + 1] = pair
                        dots = score(inputs, pair, outputs, rows, width, copies, i)
                        both = live | live << block if a < b else live
                        step = logistic(dots, real | real << block, both, rate, tally)
                        simd.store(steps, i * block, 0, step)
                    soon = next_word, simd.rows(drawn, ahead * targets + t, size, stride, shape)
                    descend(inputs, places, count, outputs, rows, width, copies, steps, soon)
                    predictions += count * alive
                    factors += (count + 1) // 2
                    if factors > MAX_FACTORS - most_inputs:
                        loss += settle(tally)
                        factors = 0
        return loss + settle(tally), predictions

    return kernel(train)
