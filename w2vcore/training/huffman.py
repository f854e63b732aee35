"""The tree of the hierarchical softmax. Inner nodes count from the root, heaviest first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from w2vcore.arrays import Doubles, Ids, Longs
from w2vcore.jit import kernel


@dataclass(frozen=True)
class Tree:
    links: Ids  # for each word, then each inner node: 2 * parent + side; -1 for the root
    weights: Doubles  # of the inner nodes
    paths: Ids  # (words, depth): a word's inner nodes, from its parent up, padded with the root
    codes: Longs  # (words, 2): the sides along its path as bits, and the path's length

    @classmethod
    def build(cls, counts: Doubles) -> Self:
        """`counts` must not rise."""
        size = len(counts)
        links, weights = np.full(2 * size - 1, -1, np.int32), np.empty(size - 1)
        # The floor keeps every path, an unseen word's too, within the 63 bits of a code.
        _join(np.maximum(counts, counts.sum() * 1e-12), links, weights)
        codes, columns = np.zeros((size, 2), np.int64), []
        link = links[:size]
        while (going := link >= 0).any():
            columns.append(np.where(going, link >> 1, 0))
            codes[:, 0] |= (going & (link & 1 == 1)).astype(np.int64) << codes[:, 1]
            codes[:, 1] += going
            link = links[size + columns[-1]]
        return cls(links, weights, np.column_stack(columns).astype(np.int32), codes)


@kernel
def _join(counts: Doubles, links: Ids, weights: Doubles) -> None:
    """Join the two lightest, again and again. Words and finished nodes are both sorted already."""
    size = len(counts)
    word, node = size - 1, size - 2
    for parent in range(size - 2, -1, -1):
        weights[parent] = 0
        for side in range(2):
            if word >= 0 and (node == parent or counts[word] <= weights[node]):
                links[word] = 2 * parent + side
                weights[parent] += counts[word]
                word -= 1
            else:
                links[size + node] = 2 * parent + side
                weights[parent] += weights[node]
                node -= 1
