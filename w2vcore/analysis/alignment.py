"""Two models in one space, and the words whose meaning differs between them."""

from dataclasses import replace
from typing import Any

import numpy as np

from w2vcore.analysis.params import MovementParams
from w2vcore.analysis.results import Moved, Movement
from w2vcore.arrays import Doubles, Floats, Longs
from w2vcore.errors import InvalidParameter
from w2vcore.model import Model

_ANCHORS, _BAND, _CHUNK = 20_000, 200, 1 << 14  # words


def align(model: Model, onto: Model) -> Model:
    """The model turned to lie as close to the other as it can. Its own cosines do not change."""
    if model.manifest.dim != onto.manifest.dim:
        raise InvalidParameter("only models of one dim can be turned into each other")
    turn, data = _rotation(model, onto, *_shared([model, onto], 0)), model.data
    contexts = data.contexts and replace(data.contexts, matrix=data.contexts.matrix @ turn)
    pieces = data.pieces and replace(data.pieces, matrix=data.pieces.matrix @ turn)
    manifest = data.manifest.derived({"aligned_to": onto.manifest.id}, [])
    return Model(
        replace(
            data, manifest=manifest, vectors=data.vectors @ turn, contexts=contexts, pieces=pieces
        )
    )


def movement(first: Model, second: Model, twin: Model | None = None, **params: Any) -> Movement:
    """`twin` is trained as `first` was, with another seed: it shows how far words move anyway."""
    asked, warnings = MovementParams.parse(params), []
    ours, theirs, *twins = _shared([first, second, *([twin] if twin else [])], asked.min_count)
    moved, noise = _moved(first, second, ours, theirs), None
    if twin:
        if twin.manifest.params.get("seed", 0) == first.manifest.params.get("seed", 0):
            raise InvalidParameter(
                "the twin must be trained with another seed than the first model"
            )
        noise = _expected(
            _moved(first, twin, ours, twins[0]), first.counts[ours], second.counts[theirs]
        )
        if twin.manifest.corpus.sha256 != first.manifest.corpus.sha256:
            warnings.append("the twin was not trained on the first model's corpus")
    else:
        warnings.append(
            "rare words move by chance alone; to allow for that, give a `twin`: the first model"
            " trained again with another seed"
        )
    if len(ours) < 5 * first.manifest.dim:
        warnings.append(f"{len(ours):,} shared words are few at this dim, so movements are too low")
    words = []
    for i in np.argsort(-(moved if noise is None else moved - noise), kind="stable")[: asked.k]:
        word = first.data.vocabulary.words[ours[i]]
        before, after = ([n.word for n in each.neighbors(word, 5)] for each in (first, second))
        by_seed = None if noise is None else noise[i]
        words.append(
            Moved(word=word, movement=moved[i], by_seed=by_seed, before=before, after=after)
        )
    return Movement(
        shared=len(ours),
        coverage=len(ours) / len(first),
        median=float(np.median(moved)),
        median_by_seed=None if noise is None else float(np.median(noise)),
        words=words,
        warnings=warnings,
    )


def _shared(models: list[Model], min_count: int) -> list[Longs]:
    """Each model's rows of the words that all have, in the first's order."""
    words = models[0].data.vocabulary.words
    rows = [
        np.array([each.data.vocabulary.rows.get(word, -1) for word in words]) for each in models
    ]
    chosen = np.logical_and.reduce([own >= 0 for own in rows])
    for each, own in zip(models, rows, strict=True):
        chosen &= (each.counts[own] >= min_count) | (not each.counts.any())
    if np.count_nonzero(chosen) < 3:
        advice = f" seen {min_count} times; lower min_count" if min_count else ""
        raise InvalidParameter(f"the models share fewer than three words{advice}")
    return [own[chosen] for own in rows]


def _rotation(a: Model, b: Model, ours: Longs, theirs: Longs) -> Floats:
    """Orthogonal Procrustes on the most frequent words: UVᵀ, where AᵀB = USVᵀ."""
    product = a.vectors[ours[:_ANCHORS]].astype(float).T @ b.vectors[theirs[:_ANCHORS]]
    left, _, right = np.linalg.svd(product, full_matrices=False)
    return np.asarray(left @ right, np.float32)


def _moved(a: Model, b: Model, ours: Longs, theirs: Longs) -> Doubles:
    turn, cuts = _rotation(a, b, ours, theirs), range(_CHUNK, len(ours), _CHUNK)
    parts = zip(np.split(ours, cuts), np.split(theirs, cuts), strict=True)
    cosines = [np.einsum("ij,ij->i", a.vectors[x] @ turn, b.vectors[y]) for x, y in parts]
    return np.asarray(np.maximum(1 - np.concatenate(cosines), 0), float)


def _expected(own: Doubles, counts: Longs, other_counts: Longs) -> Doubles:
    """Half from each model: the word's own movement between seeds in the first, and in the second
    that of words as frequent as it is there."""
    order = np.argsort(counts, kind="stable")
    bands = np.array_split(order, max(len(order) // _BAND, 1))
    middles, means = ([np.mean(each[band]) for band in bands] for each in (np.log1p(counts), own))
    return np.asarray((own + np.interp(np.log1p(other_counts), middles, means)) / 2)
