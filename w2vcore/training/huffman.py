"""The tree of the hierarchical softmax. Inner nodes count from the root, heaviest first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from w2vcore.arrays import Doubles, Ids, Longs
from w2vcore.jit import kernel

_DEEPEST_GRAFT = 48


@dataclass(frozen=True)
class Tree:
    links: Ids  # for each word, then each inner node: 2 * parent + side; -1 for the root
    weights: Doubles  # of the inner nodes
    paths: Ids  # (words, depth): a word's inner nodes, from its parent up, padded with the root
    codes: Longs  # (words, 2): the sides along its path as bits, and the path's length
    grafted_at: int | None = None  # where an older tree's nodes start

    @classmethod
    def build(cls, counts: Doubles) -> Self:
        """`counts` must not rise."""
        return cls._from_links(_links(counts), counts, None)

    @classmethod
    def graft(cls, old: Ids, old_rows: Longs, counts: Doubles) -> Self | None:
        """An older tree as it is, with the new words' own beside it under a new root.

        None if that has made it too deep, and it should be built anew.
        """
        size = len(counts)
        fresh = np.setdiff1d(np.arange(size), old_rows)
        links = np.full(2 * size - 1, -1, np.int32)
        first = node = min(len(fresh), 1)
        parts = [(old, old_rows), (_links(counts[fresh]), fresh)] if first else [(old, old_rows)]
        for side, (part, words) in enumerate(parts):
            places = np.concatenate([words, size + node + np.arange(len(words) - 1)])
            links[places] = np.where(part >= 0, part + 2 * node, side if first else -1)
            node += len(words) - 1
        tree = cls._from_links(links, counts, first)
        return tree if tree.paths.shape[1] <= _DEEPEST_GRAFT else None

    @classmethod
    def _from_links(cls, links: Ids, counts: Doubles, grafted_at: int | None) -> Self:
        size = len(counts)
        codes, weights, columns = np.zeros((size, 2), np.int64), np.zeros(size - 1), []
        link = links[:size]
        while (going := link >= 0).any():
            columns.append(np.where(going, link >> 1, 0))
            weights += np.bincount(columns[-1], counts * going, size - 1)
            codes[:, 0] |= (going & (link & 1 == 1)).astype(np.int64) << codes[:, 1]
            codes[:, 1] += going
            link = links[size + columns[-1]]
        return cls(links, weights, np.column_stack(columns).astype(np.int32), codes, grafted_at)


def _links(counts: Doubles) -> Ids:
    links = np.full(2 * len(counts) - 1, -1, np.int32)
    # The floor keeps every path, an unseen word's too, within the 63 bits of a code.
    _join(np.maximum(counts, counts.sum() * 1e-12), links, np.empty(len(counts) - 1))
    return links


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
