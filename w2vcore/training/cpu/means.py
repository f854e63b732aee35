"""Inputs that are means: of a window's words for CBOW, and of a word's pieces.

Words of several rows are trained in a ring, which holds the mean of each position within reach. So
a token's rows are read once and written once, however many windows it is in.
"""

from typing import Any, NamedTuple

import numpy as np

from w2vcore import simd
from w2vcore.arrays import Floats, Ids, Longs
from w2vcore.jit import inline
from w2vcore.simd import LANES
from w2vcore.training.sampling import Samples
from w2vcore.training.weights import aligned_zeros

_AHEAD = 2


@inline
def average(
    inputs: Floats, words: Ids, first: int, end: int, p: int, width: int, hidden: Floats, soon: int
) -> None:
    """Clear the first row of `hidden`, and put the mean of p's context in its second."""
    share = 1 / (end - first)
    for d in range(0, width, LANES):
        simd.prefetch(inputs, soon, d)
        total = nothing = simd.zeros(0)
        for q in range(first, end):
            place = words[np.uint64(q + (q >= p))] * inputs.shape[1]
            total = simd.add(total, simd.load(inputs, place, d))
        simd.store(hidden, 0, d, nothing)
        simd.store(hidden, width, d, simd.multiply(total, share))


@inline
def share_out(
    inputs: Floats, words: Ids, first: int, end: int, p: int, width: int, hidden: Floats
) -> None:
    """Give each context word its share of the change in the first row of `hidden`."""
    share = 1 / (end - first)
    for q in range(first, end):
        place = words[np.uint64(q + (q >= p))] * inputs.shape[1]
        for d in range(0, width, LANES):
            simd.add_to(inputs, place, d, simd.multiply(simd.load(hidden, 0, d), share))


class Ring(NamedTuple):
    matrix: Floats  # the real inputs
    before: Floats  # each slot's mean as it was read
    rows: Ids
    starts: Longs
    shares: Any
    reach: int


def through_ring(matrix: Floats, samples: Samples) -> tuple[Floats, Ids, Ring | None]:
    """The matrix to train, each position's row in it, and the ring if that is one."""
    if samples.starts is None:
        return matrix, samples.words, None
    slots = 1 << (2 * samples.reach).bit_length()
    now, before = (aligned_zeros(slots, matrix.shape[1]) for _ in range(2))
    ring = Ring(matrix, before, samples.words, samples.starts, samples.shares, samples.reach)
    return now, np.arange(len(samples.windows), dtype=np.int32) & (slots - 1), ring


@inline
def advance(now: Floats, ring: Ring, p: int, width: int) -> None:
    """Write back the position that p leaves out of reach, and read those that it brings in."""
    if p > ring.reach:
        _leave(now, ring, p - ring.reach - 1, width)
    for q in range(p + ring.reach if p else 0, min(p + ring.reach + 1, len(ring.starts) - 1)):
        _enter(now, ring, q, width)


@inline
def drain(now: Floats, ring: Ring, width: int) -> None:
    count = len(ring.starts) - 1
    for q in range(max(count - ring.reach - 1, 0), count):
        _leave(now, ring, q, width)


@inline
def _enter(now: Floats, ring: Ring, q: int, width: int) -> None:
    stride, last = now.shape[1], len(ring.starts) - 1
    for i in range(ring.starts[min(q + _AHEAD, last)], ring.starts[min(q + _AHEAD + 1, last)]):
        for d in range(0, width, 16):
            simd.prefetch(ring.matrix, ring.rows[np.uint64(i)] * stride, d)
    slot, first, end = (q & (len(now) - 1)) * stride, ring.starts[q], ring.starts[q + 1]
    for d in range(0, width, LANES):
        total = simd.zeros(0)
        for i in range(first, end):
            total = simd.add(total, simd.load(ring.matrix, ring.rows[np.uint64(i)] * stride, d))
        mean = simd.multiply(total, 1 / (end - first))
        simd.store(now, slot, d, mean)
        simd.store(ring.before, slot, d, mean)


@inline
def _leave(now: Floats, ring: Ring, q: int, width: int) -> None:
    stride = now.shape[1]
    slot = (q & (len(now) - 1)) * stride
    for d in range(0, width, LANES):
        simd.store(
            now, slot, d, simd.subtract(simd.load(now, slot, d), simd.load(ring.before, slot, d))
        )
    for i in range(ring.starts[q], ring.starts[q + 1]):
        if ring.shares[i]:
            place = ring.rows[i] * stride
            for d in range(0, width, LANES):
                simd.add_to(
                    ring.matrix, place, d, simd.multiply(simd.load(now, slot, d), ring.shares[i])
                )
