"""Neighbours, similarity, analogies and document centroids."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from w2vcore.arrays import Floats, Longs
from w2vcore.embeddings.data import Embeddings
from w2vcore.errors import InvalidParameter
from w2vcore.params import AnalogyMethod
from w2vcore.search.index import Index, best, cosines, near_top
from w2vcore.search.lookup import row_of, tokenizer_of

_CHUNK = 4096


class Neighbor(NamedTuple):
    word: str
    score: float


class Centroid(NamedTuple):
    vector: Floats | None  # None for a text with no known word
    tokens: int  # how many were used
    unknown: list[str]  # those skipped, each once
    neighbors: list[Neighbor]


def neighbors(data: Embeddings, index: Index, word: str, k: int) -> list[Neighbor]:
    row = row_of(data, word)
    return _nearest(data, index, data.vectors[row], k, {row})


def similarity(data: Embeddings, a: str, b: str) -> float:
    return float(cosines(data.vectors[[row_of(data, a)]], data.vectors[row_of(data, b)])[0])


def sides(
    a: str | None, b: str | None, c: str | None, positive: Sequence[str], negative: Sequence[str]
) -> tuple[list[str], list[str]]:
    """An analogy's positive and negative words, from either way of asking."""
    if a is not None and b is not None and c is not None and not (positive or negative):
        return [b, c], [a]
    if (a, b, c) == (None, None, None) and (positive or negative):
        plus, minus = ([s] if isinstance(s, str) else list(s) for s in (positive, negative))
        return plus, minus
    raise InvalidParameter(
        "give either a, b and c (a is to b as c is to ?), or lists `positive` and `negative`"
    )


def analogy(
    data: Embeddings,
    index: Index,
    positive: Sequence[str],
    negative: Sequence[str],
    k: int,
    method: AnalogyMethod,
) -> list[Neighbor]:
    """3CosAdd (Mikolov et al. 2013) or 3CosMul (Levy and Goldberg 2014), less the given words."""
    plus = [row_of(data, word) for word in positive]
    minus = [row_of(data, word) for word in negative]
    given = {*plus, *minus}
    if method == "add":
        query = _direction(data.vectors, plus + minus, [1] * len(plus) + [-1] * len(minus))
        if query is None:
            raise InvalidParameter("the positive and negative words cancel out; change one of them")
        return _nearest(data, index, query, k, given)
    if method != "mul":
        raise InvalidParameter(f"method must be 'add' or 'mul', not {method!r}")
    _check(k, least=1)
    over, under = np.ones((2, len(data.vectors)), np.float32)
    for product, rows in ((over, plus), (under, minus)):
        for row in rows:
            product *= (1 + data.vectors @ data.vectors[row]) / 2
    scores = over / (under + np.float32(1e-6))
    top = near_top(scores, k + len(given))
    return _named(data, *best(top, scores[top], k, given))


def centroid(data: Embeddings, index: Index, text: str | Sequence[str], k: int) -> Centroid:
    _check(k, least=0)
    tokenizer, known = tokenizer_of(data), data.vocabulary.rows
    tokens = tokenizer.split(text) if isinstance(text, str) else map(tokenizer.normalise, text)
    counts = Counter(tokens)
    used = {known[token]: count for token, count in counts.items() if token in known}
    vector = _direction(data.vectors, list(used), list(used.values()))
    nearest = _nearest(data, index, vector, k, used) if vector is not None and k else []
    unknown = [token for token in counts if token not in known]
    return Centroid(vector, sum(used.values()), unknown, nearest)


def _direction(vectors: Floats, rows: list[int], weights: list[int]) -> Floats | None:
    """The weighted sum of the rows at length 1, or None if it is nothing."""
    total = np.zeros(vectors.shape[1])
    for start in range(0, len(rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        total += np.array(weights[part], np.float64) @ vectors[rows[part]]
    length = np.linalg.norm(total)
    return (total / length).astype(np.float32) if length > 1e-6 else None


def _nearest(
    data: Embeddings, index: Index, query: Floats, k: int, without: Collection[int]
) -> list[Neighbor]:
    _check(k, least=1)
    return _named(data, *index.nearest(query, k, without))


def _named(data: Embeddings, rows: Longs, scores: Floats) -> list[Neighbor]:
    words = data.vocabulary.words
    return [Neighbor(words[r], s) for r, s in zip(rows.tolist(), scores.tolist(), strict=True)]


def _check(k: int, least: int) -> None:
    if not isinstance(k, int | np.integer) or k < least:
        raise InvalidParameter(f"k must be a whole number from {least} up, not {k!r}")
