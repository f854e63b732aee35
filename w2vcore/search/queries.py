"""Neighbours, similarity, analogies and document centroids."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from w2vcore.arrays import Doubles, Floats, Longs
from w2vcore.embeddings.data import Embeddings
from w2vcore.errors import InvalidParameter
from w2vcore.params import AnalogyMethod
from w2vcore.search.index import Index, best, cosines, near_top
from w2vcore.search.lookup import Term, from_pieces, term_of, tokens_of

_CHUNK = 4096


class Neighbor(NamedTuple):
    word: str
    score: float


class Centroid(NamedTuple):
    vector: Floats | None  # None for a text with no known word
    tokens: int  # how many were used
    unknown: list[str]  # those skipped, each once
    neighbors: list[Neighbor]
    from_pieces: list[str]  # those that were built from their n-grams, each once


def neighbors(data: Embeddings, index: Index, word: str, k: int) -> list[Neighbor]:
    term = term_of(data, word)
    return _nearest(data, index, term.vector, k, _rows([term]))


def similarity(data: Embeddings, a: str, b: str) -> float:
    return float(cosines(term_of(data, a).vector[None], term_of(data, b).vector)[0])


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
    terms = [term_of(data, word) for word in (*positive, *negative)]
    given, vectors, split = _rows(terms), np.array([term.vector for term in terms]), len(positive)
    if method == "add":
        query = _direction(vectors[:split].sum(0, float) - vectors[split:].sum(0, float))
        if query is None:
            raise InvalidParameter("the positive and negative words cancel out; change one of them")
        return _nearest(data, index, query, k, given)
    if method != "mul":
        raise InvalidParameter(f"method must be 'add' or 'mul', not {method!r}")
    check_k(k, least=1)
    # A product for each word: BLAS is slower at one product with so few columns.
    over, under = np.ones((2, len(data.vectors)), np.float32)
    for i, vector in enumerate(vectors):
        product = over if i < split else under
        product *= (1 + data.vectors @ vector) / 2
    scores = over / (under + np.float32(1e-6))
    top = near_top(scores, k + len(given))
    return named(data.vocabulary.words, *best(top, scores[top], k, given))


def centroid(data: Embeddings, index: Index, text: str | Sequence[str], k: int) -> Centroid:
    check_k(k, least=0)
    known, counts = data.vocabulary.rows, Counter(tokens_of(data, text))
    used = {known[token]: count for token, count in counts.items() if token in known}
    rows, weights = list(used), np.array(list(used.values()), np.float64)
    total = np.zeros(data.manifest.dim)
    for start in range(0, len(rows), _CHUNK):
        total += weights[start : start + _CHUNK] @ data.vectors[rows[start : start + _CHUNK]]
    unknown = {token: count for token, count in counts.items() if token not in known}
    built = []
    for term in from_pieces(data, list(unknown)):
        total += unknown.pop(term.word) * term.vector
        built.append(term.word)
    vector = _direction(total)
    nearest = _nearest(data, index, vector, k, used) if vector is not None and k else []
    return Centroid(vector, counts.total() - sum(unknown.values()), list(unknown), nearest, built)


def _direction(total: Doubles) -> Floats | None:
    length = np.linalg.norm(total)
    return (total / length).astype(np.float32) if length > 1e-6 else None


def _rows(terms: list[Term]) -> set[int]:
    return {term.row for term in terms if term.row is not None}


def _nearest(
    data: Embeddings, index: Index, query: Floats, k: int, without: Collection[int]
) -> list[Neighbor]:
    check_k(k, least=1)
    return named(data.vocabulary.words, *index.nearest(query, k, without))


def named(words: Sequence[str], rows: Longs, scores: Floats) -> list[Neighbor]:
    return [Neighbor(words[r], s) for r, s in zip(rows.tolist(), scores.tolist(), strict=True)]


def check_k(k: int, least: int) -> None:
    if not isinstance(k, int | np.integer) or k < least:
        raise InvalidParameter(f"k must be a whole number from {least} up, not {k!r}")
