"""How well a model foresees the next token of text that it was not trained on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from w2vcore.arrays import Longs, Mask
from w2vcore.corpus.holdout import Held
from w2vcore.embeddings.manifest import HoldoutFacts
from w2vcore.evaluation.params import Score
from w2vcore.evaluation.task import accuracy
from w2vcore.model import Model
from w2vcore.search.contexts import log_chances
from w2vcore.search.hits import Ask
from w2vcore.search.lookup import find_row

_LOSS_PAIRS = 2000  # each takes a softmax over the whole vocabulary


def measure(model: Model, held: Held) -> HoldoutFacts:
    rows, k = _rows(model, held), held.k
    covered = rows[(rows >= 0).all(axis=1)]
    facts: dict[str, Any] = {"k": k, "pairs": len(rows), "coverage": len(covered) / len(rows)}
    if len(covered):
        facts |= {
            "hit_rate": _hits(model, covered, k).mean(),
            "popular_hit_rate": _popular(covered, k).mean(),
        }
    if len(covered) and (contexts := model.data.contexts):
        some, logs, hits = covered[:_LOSS_PAIRS], [], []  # they are in random order
        for a, b in some.tolist():
            chances = log_chances(contexts, model.data.inputs([a])[0])
            logs.append(chances[b])
            hits.append(np.count_nonzero(chances >= chances[b]) - (chances[a] >= chances[b]) <= k)
        facts |= {"loss": -np.mean(logs), "popular_loss": -contexts.prior[some[:, 1]].mean()}
        facts["predicted_hit_rate"] = np.mean(hits)
    return HoldoutFacts.model_validate(facts)


def compare(models: Sequence[Model], held: Held) -> list[Score]:
    """Their hit rates on the pairs that all of them cover."""
    rows, k = [_rows(model, held) for model in models], held.k
    chosen = np.logical_and.reduce([(each >= 0).all(axis=1) for each in rows])
    facts = {"kind": "holdout", "file": "the corpus", "metric": f"hit rate at {k}"}
    shares = {"coverage": chosen.mean(), "items": chosen.sum()}
    return [
        Score.model_validate(
            facts
            | shares
            | accuracy(_hits(model, own[chosen], k))
            | {"baseline": accuracy(_popular(own[chosen], k))["score"]}
        )
        for model, own in zip(models, rows, strict=True)
    ]


def _rows(model: Model, held: Held) -> Longs:
    rows = [find_row(model.data, word) for word in held.words]
    return np.array([-1 if row is None else row for row in rows])[held.pairs]


def _hits(model: Model, pairs: Longs, k: int) -> Mask:
    """Is the second among the first's k nearest?"""
    words, places = np.unique(pairs[:, 0], return_inverse=True)
    nearest = model.space.index.search(Ask.for_rows(model.vectors, words, k)).rows
    return np.asarray((nearest[places] == pairs[:, 1:]).any(axis=1))


def _popular(pairs: Longs, k: int) -> Mask:
    """Is it among the k most frequent others?"""
    return np.asarray(pairs[:, 1] < k + (pairs[:, 0] < k))
