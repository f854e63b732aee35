"""Skip-gram and CBOW with negative sampling, a warp to a slice of positions. See `step.py`.

A position's target rows stay in registers while its inputs pass by. Changes are added atomically,
so none is lost, each scaled by its row's share: see `crowding.py`.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from w2vcore.arrays import Doubles, Floats, Ids
from w2vcore.training.cuda import warp
from w2vcore.training.cuda.warp import WARP, device
from w2vcore.training.step import CBOW_STEPS, MAX_INPUTS

_F = np.float32


@device
def _slice(count: int) -> tuple[int, int]:
    return (
        count * cuda.blockIdx.x // cuda.gridDim.x,
        count * (cuda.blockIdx.x + 1) // cuda.gridDim.x,
    )


@device
def _target(drawn: Ids, p: int, across: int, t: int) -> int:
    return int(drawn[np.uint64(p * across + min(t, across - 1))])


@device
def _counts(drawn: Ids, p: int, across: int, t: int, end: int) -> bool:
    """As in word2vec.c, a noise word that is the real word is skipped."""
    real = _target(drawn, p, across, 0)
    return t < min(end, across) and (t == 0 or _target(drawn, p, across, t) != real)


@device
def _context(words: Ids, p: int, q: int) -> int:
    """Contexts are counted as if position p were not there."""
    return int(words[np.uint64(q + (q >= p))])


@device
def _fetch(
    outputs: Floats, stride: int, drawn: Ids, p: int, across: int, t: int, rows: Any
) -> None:
    for i in range(rows.shape[0]):
        place = _target(drawn, p, across, t + i) * stride
        for j in range(rows.shape[1]):
            rows[i, j] = warp.read(outputs, place, stride, j)


@device
def _score(hidden: Floats, rows: Any, dots: Floats) -> np.float32:
    """The input's dot product with this lane's target."""
    for i in range(len(dots)):
        dots[i] = 0
    for i in range(rows.shape[0]):
        for j in range(len(hidden)):
            dots[i] += hidden[j] * rows[i, j]
    return warp.sums(dots)


@device
def _logistic(dot: np.float32, real: bool) -> tuple[np.float32, np.float32]:
    """label - σ(dot), and the loss."""
    wrong = -dot if real else dot
    small = _F(math.exp(-abs(wrong)))
    error = (_F(1) if wrong > 0 else small) / (_F(1) + small)
    return error if real else -error, max(wrong, _F(0)) + _F(math.log(_F(1) + small))


@device
def _pull(steps: Floats, rows: Any, j: int) -> np.float32:
    total = _F(0)
    for i in range(rows.shape[0]):
        total += steps[i] * rows[i, j]
    return total


@device
def _report(tally: Doubles, dots: Floats, loss: np.float32, predictions: int) -> None:
    if cuda.laneid % (WARP // len(dots)) == 0:  # the lanes of one target hold the same
        cuda.atomic.add(tally, 0, float(loss))
        cuda.atomic.add(tally, 1, float(predictions))


@cache
def skipgram(stride: int, across: int, block: int) -> Any:
    """For rows `stride` apart, and `across` targets at each position, `block` to an update."""
    held = -(-stride // WARP)

    def train(
        inputs: Floats,
        outputs: Floats,
        input_shares: Floats,
        output_shares: Floats,
        words: Ids,
        windows: Ids,
        drawn: Ids,
        count: Ids,
        rate: np.float32,
        tally: Doubles,
    ) -> None:
        rows, changes = cuda.local.array((block, held), _F), cuda.local.array((block, held), _F)
        hidden, dots = cuda.local.array(held, _F), cuda.local.array(8, _F)
        steps = cuda.shared.array((MAX_INPUTS, 8), _F)
        own, loss, predictions = warp.slot(dots), _F(0), 0
        begin, stop = _slice(count[0])
        for p in range(begin, stop):
            end = windows[p, 1] - 1
            for start in range(windows[p, 0], end, MAX_INPUTS):
                size = min(end - start, MAX_INPUTS)
                for t in range(0, across, block):
                    _fetch(outputs, stride, drawn, p, across, t, rows)
                    live = _counts(drawn, p, across, t + own, t + block)
                    for i in range(block):
                        for j in range(held):
                            changes[i, j] = 0
                    for q in range(size):
                        place = _context(words, p, start + q) * stride
                        for j in range(held):
                            hidden[j] = warp.read(inputs, place, stride, j)
                        error, cost = _logistic(_score(hidden, rows, dots), t + own == 0)
                        steps[q, own] = rate * error if live else _F(0)
                        loss += cost if live else _F(0)
                        warp.sync()
                        for i in range(block):
                            for j in range(held):
                                changes[i, j] += steps[q, i] * hidden[j]
                    predictions += size * live
                    # Only now, since a word can be in the window twice.
                    for q in range(size):
                        word = _context(words, p, start + q)
                        share = input_shares[word]
                        for j in range(held):
                            warp.add(
                                inputs, word * stride, stride, j, share * _pull(steps[q], rows, j)
                            )
                    for i in range(block):
                        word = _target(drawn, p, across, t + i)
                        share = output_shares[word]
                        for j in range(held):
                            warp.add(outputs, word * stride, stride, j, share * changes[i, j])
                    warp.sync()
        _report(tally, dots, loss, predictions)

    return warp.kernel(train)


@cache
def cbow(stride: int, across: int, block: int) -> Any:
    held, slots = -(-stride // WARP), 8 if block <= 8 else 16

    def train_mean(
        inputs: Floats,
        outputs: Floats,
        input_shares: Floats,
        output_shares: Floats,
        words: Ids,
        windows: Ids,
        drawn: Ids,
        count: Ids,
        rate: np.float32,
        tally: Doubles,
    ) -> None:
        rows, dots = cuda.local.array((block, held), _F), cuda.local.array(slots, _F)
        hidden, change = cuda.local.array(held, _F), cuda.local.array(held, _F)
        steps = cuda.shared.array(slots, _F)
        own, loss, predictions = warp.slot(dots), _F(0), 0
        begin, stop = _slice(count[0])
        for p in range(begin, stop):
            first, end = windows[p, 0], windows[p, 1] - 1
            if first == end:
                continue
            part, scaled = _F(1) / _F(end - first), rate * _F(CBOW_STEPS[min(end - first, 10)])
            for j in range(held):
                hidden[j] = change[j] = 0
            for q in range(first, end):
                place = _context(words, p, q) * stride
                for j in range(held):
                    hidden[j] += part * warp.read(inputs, place, stride, j)
            for t in range(0, across, block):
                _fetch(outputs, stride, drawn, p, across, t, rows)
                live = _counts(drawn, p, across, t + own, t + block)
                error, cost = _logistic(_score(hidden, rows, dots), t + own == 0)
                steps[own] = scaled * error if live else _F(0)
                loss += cost if live else _F(0)
                predictions += live
                warp.sync()
                for j in range(held):
                    change[j] += _pull(steps, rows, j)
                for i in range(block):
                    word = _target(drawn, p, across, t + i)
                    step = output_shares[word] * steps[i]
                    for j in range(held):
                        warp.add(outputs, word * stride, stride, j, step * hidden[j])
                warp.sync()
            for q in range(first, end):
                word = _context(words, p, q)
                share = part * input_shares[word]
                for j in range(held):
                    warp.add(inputs, word * stride, stride, j, share * change[j])
        _report(tally, dots, loss, predictions)

    return warp.kernel(train_mean)


@warp.kernel
def longest_row(matrix: Floats, stride: int, longest: Doubles) -> None:
    """Raises `longest[0]` to the greatest squared norm; to infinity if there is a NaN."""
    most = 0.0
    for row in range(cuda.grid(1), len(matrix) // stride, cuda.gridsize(1)):
        total = _F(0)
        for value in matrix[row * stride : (row + 1) * stride]:
            total += value * value
        most = math.inf if math.isnan(total) else max(most, float(total))
    cuda.atomic.max(longest, 0, most)
