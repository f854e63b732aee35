"""Everything random in training: which tokens are kept, their windows, and their noise words.

Samples are drawn apart from the maths, so that every back end can be given the same ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from w2vcore.arrays import Doubles, Ids, Longs
from w2vcore.jit import inline, kernel

_U = np.uint64
_ONE = 2**32

# Fetching a noise word's row from memory costs as much as using it. So in a vocabulary too large
# for the cache, a draw serves this many positions, too far apart to have a context word in common.
NOISE_USES = 8
_CACHED_WORDS = 20_000


@dataclass(frozen=True)
class Samples:
    """For position p: its word, its window of positions, and the words to tell apart."""

    words: Ids  # (n,)
    windows: Ids  # (n, 2): first and end; p itself lies within, and is not its own context
    targets: Ids  # (n, 1 + negative): the word itself, then the noise words


def keep_probabilities(counts: Longs, sample: float) -> Doubles:
    """word2vec.c's rule: √(t / count) + t / count, where t is `sample` as a count."""
    if sample == 0:
        return np.ones(len(counts))
    ratio = (sample if sample >= 1 else sample * counts.sum()) / counts
    return np.minimum(np.sqrt(ratio) + ratio, 1.0)


def noise_probabilities(counts: Longs, exponent: float) -> Doubles:
    weights = counts.astype(np.float64) ** exponent
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class Sampler:
    kept: Doubles  # how often each word is expected to be kept in an epoch
    noise: Doubles  # each word's chance in a draw of noise
    keep: NDArray[np.uint32]  # out of 2^31, for each word; then a 0 for all that are not words
    alias: NDArray[np.uint32]  # (words, 2): Walker's table of (threshold, other word)
    window: int
    negative: int

    @classmethod
    def build(
        cls, counts: Longs, sample: float, exponent: float, window: int, negative: int
    ) -> Self:
        chances, noise = keep_probabilities(counts, sample), noise_probabilities(counts, exponent)
        keep = np.append(np.ceil(chances * 2**31), 0).astype(np.uint32)
        alias = np.empty((len(counts), 2), np.uint32)
        _fill_alias(noise * len(counts), alias)
        return cls(chances * counts, noise, keep, alias, window, negative)

    def draw(self, ids: Ids, seed: int) -> Samples:
        """The samples for a run of the corpus. The same seed draws the same ones."""
        words, lines = np.empty((2, len(ids)), np.int32)
        count, state = _subsample(ids, self.keep, _U(seed), words, lines)
        windows = np.empty((count, 2), np.int32)
        targets = np.empty((count, 1 + self.negative), np.int32)
        uses = NOISE_USES if len(self.alias) > _CACHED_WORDS else 1
        _draw(words, lines, self.window, self.alias, uses, _U(state), windows, targets)
        return Samples(words[:count], windows, targets)


@inline
def _random(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """SplitMix64: the next state, and 64 random bits."""
    state += _U(0x9E3779B97F4A7C15)
    bits = (state ^ state >> _U(30)) * _U(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> _U(27)) * _U(0x94D049BB133111EB)
    return state, bits ^ bits >> _U(31)


@inline
def _below(bits: np.uint64, limit: int) -> np.int64:
    """A number under `limit`, from the upper half of the bits."""
    return np.int64((bits >> _U(32)) * _U(limit) >> _U(32))


@kernel
def _fill_alias(shares: Doubles, alias: NDArray[np.uint32]) -> None:
    """Top up each slot whose share is under 1 from one that has more. `shares` is used up."""
    size = len(shares)
    for i in range(size):
        alias[i, 0], alias[i, 1] = _ONE - 1, i
    rich = 0
    for i in range(size):
        poor = i
        # A giver that turns poor behind the sweep is topped up at once.
        while poor <= i and shares[poor] < 1:
            while rich < size and shares[rich] <= 1:
                rich += 1
            if rich == size:
                return
            alias[poor, 0], alias[poor, 1] = shares[poor] * _ONE, rich
            shares[rich] -= 1 - shares[poor]
            shares[poor] = 1
            poor = rich


@kernel
def _subsample(
    ids: Ids, keep: NDArray[np.uint32], state: np.uint64, words: Ids, lines: Ids
) -> tuple[np.int64, np.uint64]:
    """Drop rare words and thin frequent ones, with no branch to be mispredicted."""
    count, line = _U(0), 0
    for word in ids:
        state, bits = _random(state)
        line += word < 0
        words[count], lines[count] = word, line
        count += _U(bits >> _U(33) < keep[min(np.uint32(word), np.uint32(len(keep) - 1))])
    return np.int64(count), state


@kernel
def _draw(
    words: Ids,
    lines: Ids,
    window: int,
    alias: NDArray[np.uint32],
    uses: int,
    state: np.uint64,
    windows: Ids,
    targets: Ids,
) -> None:
    count = len(windows)
    apart = max(32, 2 * window + 1)
    start = end = fresh = 0
    for p in range(count):
        if p == end:
            start = p
            while end < count and lines[end] == lines[p]:
                end += 1
        state, bits = _random(state)
        reach = 1 + int(_below(bits, window))
        windows[p, 0], windows[p, 1] = max(start, p - reach), min(end, p + reach + 1)
        targets[p, 0] = words[p]
        if p == fresh + apart * uses:
            fresh = p
        if p >= fresh + apart:
            for t in range(1, targets.shape[1]):
                targets[p, t] = targets[p - apart, t]
            continue
        for t in range(1, targets.shape[1]):
            state, bits = _random(state)
            slot = _U(_below(bits, len(alias)))
            other = alias[slot, 1]
            targets[p, t] = np.uint32(slot) if np.uint32(bits) < alias[slot, 0] else other
