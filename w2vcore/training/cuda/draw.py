"""The sampler on the device. It draws the very samples that `sampling.py` does from the same seed.

SplitMix's n-th number needs none of those before it, so each thread computes its own. The kept
tokens are packed in two passes: each thread counts those of its strip, and then writes them after
all that the strips before it have counted.
"""

import numpy as np
from numba import cuda

from w2vcore.arrays import Ids
from w2vcore.training.cuda.warp import device, kernel
from w2vcore.training.noise import Table, below, from_alias, is_kept, keep_entry, nth_bits

STRIP = GROUP = 64  # tokens in a strip, and strips in a group


@device
def _kept(ids: Ids, keep: Table, seed: np.uint64, i: int) -> bool:
    return is_kept(nth_bits(seed, i), keep, keep_entry(keep, ids[i]))


@kernel
def count_kept(ids: Ids, size: int, keep: Table, seed: np.uint64, strips: Ids, groups: Ids) -> None:
    """Counts kept tokens, and line ends. `groups` starts at zero."""
    strip, kept, ends = cuda.grid(1), 0, 0
    if strip * STRIP < size:
        for i in range(strip * STRIP, min((strip + 1) * STRIP, size)):
            kept += _kept(ids, keep, seed, i)
            ends += ids[i] < 0
        strips[strip, 0], strips[strip, 1] = kept, ends
        cuda.atomic.add(groups, (strip // GROUP, 0), kept)
        cuda.atomic.add(groups, (strip // GROUP, 1), ends)


@kernel
def pack_kept(
    ids: Ids,
    size: int,
    keep: Table,
    seed: np.uint64,
    strips: Ids,
    groups: Ids,
    words: Ids,
    lines: Ids,
    count: Ids,
) -> None:
    strip, p, line = cuda.grid(1), 0, 0
    if strip * STRIP >= size:
        return
    for group in range(strip // GROUP):
        p, line = p + groups[group, 0], line + groups[group, 1]
    for earlier in range(strip - strip % GROUP, strip):
        p, line = p + strips[earlier, 0], line + strips[earlier, 1]
    for i in range(strip * STRIP, min((strip + 1) * STRIP, size)):
        line += ids[i] < 0
        if _kept(ids, keep, seed, i):
            words[p], lines[p] = keep[ids[i], 1], line
            p += 1
    if (strip + 1) * STRIP >= size:
        count[0] = p


@kernel
def draw_positions(
    size: int,
    seed: np.uint64,
    words: Ids,
    lines: Ids,
    count: Ids,
    most: int,
    dynamic: bool,
    alias: Table,
    negative: int,
    apart: int,
    uses: int,
    windows: Ids,
    drawn: Ids,
) -> None:
    kept = int(count[0])
    for p in range(cuda.grid(1), kept, cuda.gridsize(1)):
        reach = 1 + below(nth_bits(seed, size + p), most) if dynamic else most
        first, end = p, p + 1
        while first > max(p - reach, 0) and lines[first - 1] == lines[p]:
            first -= 1
        while end < min(p + reach + 1, kept) and lines[end] == lines[p]:
            end += 1
        windows[p, 0], windows[p, 1] = first, end
        drawn[p * (negative + 1)] = words[p]
        before = size + kept + (p // (apart * uses) * apart + p % apart) * negative
        for t in range(negative):
            drawn[p * (negative + 1) + t + 1] = from_alias(nth_bits(seed, before + t), alias)
