"""Starts the weights from an existing model."""

import numpy as np

from w2vcore.embeddings.data import Contexts, Embeddings
from w2vcore.training.learned import Lesson
from w2vcore.training.spelling import Spelling
from w2vcore.training.weights import Weights

_TYPICAL_NORM = 3.0  # of skip-gram's longer vectors


def own_contexts(base: Embeddings) -> Contexts | None:
    """The base's contexts, if they were trained against the very vectors that it serves."""
    params = base.manifest.params
    predictive = params.get("algorithm") in ("skipgram", "cbow") and not params.get("add_contexts")
    return base.contexts if predictive and base.contexts and not base.contexts.words else None


def start_from(
    base: Embeddings, lesson: Lesson, weights: Weights, spelling: Spelling | None
) -> None:
    old, dim, tree = lesson.lexicon.old_rows, weights.dim, lesson.sampler.tree
    contexts, lengths = own_contexts(base), base.norms
    if contexts is None:  # another method's lengths would not suit the learning rate
        lengths = lengths * np.float32(_TYPICAL_NORM / np.quantile(lengths, 0.95))
    vectors = base.vectors * lengths[:, None]
    if spelling is None:
        weights.inputs[old, :dim] = vectors
    else:
        if base.pieces:
            _, ours, theirs = np.intersect1d(spelling.buckets, base.pieces.buckets, True, True)
            weights.inputs[spelling.bucket_rows[ours], :dim] = base.pieces.matrix[theirs]
        spelling.assign(weights.inputs, old, vectors)
    # Otherwise the outputs start at zero, and the words hardly move until those are learnt.
    if contexts and contexts.tree is None and tree is None:
        weights.outputs[old, :dim] = contexts.matrix
    elif contexts and tree and tree.grafted_at is not None:
        weights.outputs[tree.grafted_at :][: len(contexts.matrix), :dim] = contexts.matrix
