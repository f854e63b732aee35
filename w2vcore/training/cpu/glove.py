"""GloVe's AdaGrad step over a block of cells. `counts/glove.py` has the reference."""

import math

import numpy as np

from w2vcore import simd
from w2vcore.arrays import Floats, Ids
from w2vcore.jit import inline, kernel
from w2vcore.simd import LANES

_AHEAD = 4


@inline
def _descend(
    matrix: Floats, squares: Floats, place: int, d: int, slope: Floats, rate: float
) -> None:
    total = simd.fma(slope, slope, simd.load(squares, place, d))
    simd.store(squares, place, d, total)
    simd.add_to(matrix, place, d, simd.divide(simd.multiply(slope, -rate), simd.sqrt(total)))


@kernel
def step(
    rows: Ids,
    values: Floats,
    matrices: tuple[Floats, Floats],
    squares: tuple[Floats, Floats],
    biases: tuple[Floats, Floats],
    rate: float,
) -> float:
    words, contexts = matrices
    stride, loss = words.shape[1], 0.0
    for cell in range(len(rows)):
        i, j = rows[cell, 0] * stride, rows[cell, 1] * stride
        ahead = min(cell + _AHEAD, len(rows) - 1)
        dots = simd.zeros(0)
        for d in range(0, stride, LANES):
            dots = simd.fma(simd.load(words, i, d), simd.load(contexts, j, d), dots)
        error = simd.total(dots) + biases[0][rows[cell, 0], 0] + biases[1][rows[cell, 1], 0]
        error -= values[cell, 2]
        slope = values[cell, 3] * error
        loss += 0.5 * slope * error
        for d in range(0, stride, LANES):
            for side in range(2):
                simd.prefetch(matrices[side], rows[ahead, side] * stride, d)
                simd.prefetch(squares[side], rows[ahead, side] * stride, d)
            word, context = simd.load(words, i, d), simd.load(contexts, j, d)
            _descend(words, squares[0], i, d, simd.multiply(context, slope), rate)
            _descend(contexts, squares[1], j, d, simd.multiply(word, slope), rate)
        for side in range(2):
            bias, row = biases[side], np.uint64(rows[cell, side])
            bias[row, 1] += slope * slope
            bias[row, 0] -= rate * slope / math.sqrt(bias[row, 1])
    return loss
