"""The loop over positions, compiled for one kind and shape of model. `step.py` has the contract."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from w2vcore import simd
from w2vcore.arrays import Floats, Ids, Longs
from w2vcore.jit import inline, kernel
from w2vcore.simd import LANES
from w2vcore.training.cpu import means
from w2vcore.training.cpu.update import (
    MAX_FACTORS,
    TALLY,
    clear,
    descend,
    descend_mean,
    logistic,
    score,
    score_mean,
    settle,
)
from w2vcore.training.sampling import Samples
from w2vcore.training.step import CBOW_STEPS, MAX_INPUTS, Loss, Step, targets_per_update
from w2vcore.training.weights import Weights, aligned_zeros

# How many positions before its first use a row is asked for.
_TARGETS_AHEAD, _WORDS_AHEAD = 2, 3
_NO_CODES = np.empty((0, 2), np.int64)


def make_step(weights: Weights, cbow: bool) -> Step:
    stride = weights.inputs.shape[1]
    width = -(-weights.dim // LANES) * LANES
    shapes = (MAX_INPUTS, stride), (MAX_INPUTS, 16), (1, TALLY), (2, stride)
    scratch = np.zeros(MAX_INPUTS, np.int64), *(aligned_zeros(*each).ravel() for each in shapes)

    def step(samples: Samples, rate: float) -> Loss:
        inputs, words, ring = means.through_ring(weights.inputs, samples)
        tree = samples.codes is not None
        targets = 0 if tree else samples.targets.shape[1]
        kind = cbow, tree, samples.starts is not None
        train = _compile(width, stride, targets, targets_per_update(targets, cbow, tree), *kind)
        drawn = words, samples.windows, samples.targets, samples.codes if tree else _NO_CODES
        return Loss(*train(inputs, weights.outputs, *drawn, ring, rate, *scratch))

    return step


@inline
def _noise_labels(drawn: Ids, p: int, t: int, size: int) -> tuple[int, int, int]:
    """Bits for targets t to t + size: is it the real word, and does it count? And how many do."""
    real = live = alive = 1 if t == 0 else 0
    for j in range(size):
        is_noise = drawn[p, t + j] != drawn[p, 0]
        live |= is_noise << j
        alive += is_noise
    return real, live, alive


@inline
def _tree_labels(codes: Longs, p: int, t: int, size: int) -> tuple[int, int, int]:
    live = (1 << size) - 1
    return codes[p, 0] >> t & live, live, size


@cache
def _compile(
    width: int, stride: int, targets: int, block: int, cbow: bool, tree: bool, spelt: bool
) -> Callable[..., tuple[float, int]]:
    half = -(-block // 2)
    shape = (0,) * (half if cbow else block)
    most_inputs = 2**31 if cbow else MAX_INPUTS

    def train(
        inputs: Floats,
        outputs: Floats,
        words: Ids,
        windows: Ids,
        drawn: Ids,
        codes: Longs,
        ring: Any,
        rate: float,
        places: Longs,
        copies: Floats,
        steps: Floats,
        tally: Floats,
        hidden: Floats,  # CBOW's change to the mean, then the mean
    ) -> tuple[float, int]:
        clear(tally)
        loss, predictions, factors = 0.0, 0, 0
        last, reach = len(words) - 1, 0
        across = drawn.shape[1] if tree else targets
        for p in range(len(words)):
            if spelt:
                means.advance(inputs, ring, p, width)
            # Contexts are counted from `first` as if position p were not there.
            first, end = windows[p, 0], windows[p, 1] - 1
            reach = max(reach, end - p)
            next_word = words[min(p + reach + _WORDS_AHEAD, last)] * stride
            ahead = min(p + _TARGETS_AHEAD, last)
            total = codes[p, 1] if tree else targets
            for start in range(first, end, most_inputs):
                count = 1 if cbow else min(end - start, most_inputs)
                if cbow:
                    means.average(inputs, words, first, end, p, width, hidden, next_word)
                for t in range(0, total, block):
                    size = min(block, total - t)
                    here = p * across + t
                    rows = simd.rows(drawn, here, size, stride, shape)
                    if tree:
                        real, live, alive = _tree_labels(codes, p, t, size)
                    else:
                        real, live, alive = _noise_labels(drawn, p, t, size)
                    if cbow:
                        halves = rows, simd.rows(drawn, here + half, size - half, stride, shape)
                        dots = score_mean(hidden, outputs, halves, width)
                        scaled = rate * CBOW_STEPS[min(end - first, 10)]
                        simd.store(steps, 0, 0, logistic(dots, real, live, scaled, tally))
                        now, soon_rows = drawn[p, t : t + size], drawn[ahead, t : t + size]
                        descend_mean(hidden, outputs, halves, width, steps, now, soon_rows)
                    else:
                        for i in range(0, count, 2):
                            a, b = start + i, start + min(i + 1, count - 1)
                            pair = words[a + (a >= p)] * stride, words[b + (b >= p)] * stride
                            places[i], places[i + 1] = pair
                            dots = score(inputs, pair, outputs, rows, width, copies, i)
                            both = live | live << block if a < b else live
                            step = logistic(dots, real | real << block, both, rate, tally)
                            simd.store(steps, i * block, 0, step)
                        room = min(block, across - t)
                        later = next_word, simd.rows(drawn, ahead * across + t, room, stride, shape)
                        descend(inputs, places, count, outputs, rows, width, copies, steps, later)
                    predictions += count * alive
                    factors += (count + 1) // 2
                    if factors > MAX_FACTORS - MAX_INPUTS:
                        loss += settle(tally)
                        factors = 0
                if cbow:
                    means.share_out(inputs, words, first, end, p, width, hidden)
        if spelt:
            means.drain(inputs, ring, width)
        return loss + settle(tally), predictions

    return kernel(train)
