"""Skip-gram and CBOW in plain NumPy: what every kernel is tested against. See `step.py`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vcore.training.sampling import Samples
from w2vcore.training.step import (
    CBOW_STEPS,
    MAX_INPUTS,
    MAX_TARGETS,
    Loss,
    Step,
    softmax_batch,
    targets_per_update,
)
from w2vcore.training.weights import Weights

Matrix = NDArray[Any]


def logistic_loss(inputs: Matrix, outputs: Matrix, labels: Matrix) -> tuple[float, Matrix, Matrix]:
    """The loss of every input row against every output row, and its gradient in each of the two.

    A real pair (label 1) costs -log σ(w·c), and a noise pair (label 0) costs -log σ(-w·c). Either
    way, the derivative in w·c is σ(w·c) - label. In a tree, the label is the side to take.
    """
    dots = inputs @ outputs.T
    loss = np.logaddexp(0, np.where(labels, -dots, dots)).sum(dtype=np.float64)
    errors = np.exp(-np.logaddexp(0, -dots)) - labels
    return float(loss), errors @ outputs, errors.T @ inputs


def softmax_loss(inputs: Matrix, outputs: Matrix, counts: Matrix) -> tuple[float, Matrix, Matrix]:
    """The same, where input i predicts word j `counts[i, j]` times, at -log softmax(w·C)[j]."""
    dots = inputs @ outputs.T
    logs = dots - np.logaddexp.reduce(dots, axis=1, keepdims=True)
    errors = np.exp(logs) * counts.sum(axis=1, keepdims=True) - counts
    return float(-(counts * logs).sum(dtype=np.float64)), errors @ outputs, errors.T @ inputs


def make_step(weights: Weights, cbow: bool) -> Step:
    outputs = weights.outputs

    def step(samples: Samples, rate: float) -> Loss:
        total, predictions = 0.0, 0
        for p, inputs, window in _positions(weights.inputs, samples):
            groups = np.split(window, [] if cbow else range(MAX_INPUTS, len(window), MAX_INPUTS))
            for rows in filter(len, groups):
                mean = inputs[rows].mean(axis=0, keepdims=True)
                size = rate * CBOW_STEPS[min(len(rows), 10)] if cbow else rate
                for targets, labels in _targets(samples, p, cbow):
                    hidden = mean if cbow else inputs[rows]
                    loss, d_hidden, d_outputs = logistic_loss(hidden, outputs[targets], labels)
                    # Each row is one nth of a mean, and gets one nth of its gradient.
                    np.subtract.at(inputs, rows, size * d_hidden / (len(rows) if cbow else 1))
                    np.subtract.at(outputs, targets, size * d_outputs)
                    total += loss
                    predictions += len(hidden) * len(targets)
        return Loss(total, predictions)

    return step


def _window(samples: Samples, p: int) -> Matrix:
    first, end = samples.windows[p]
    return np.delete(np.arange(first, end), p - first)


def _positions(matrix: Matrix, samples: Samples) -> Iterator[tuple[int, Matrix, Matrix]]:
    """Each position, with a matrix of inputs and the rows of it that are its context."""
    count, reach = len(samples.windows), samples.reach
    if samples.starts is None or samples.shares is None:
        yield from ((p, matrix, samples.words[_window(samples, p)]) for p in range(count))
        return
    cuts = samples.starts[1:-1]
    rows, shares = np.split(samples.words, cuts), np.split(samples.shares, cuts)
    means, before = np.zeros((2, count, matrix.shape[1]), matrix.dtype)
    for p in range(-reach, count + reach + 1):
        if 0 <= (left := p - reach - 1) < count:
            np.add.at(matrix, rows[left], np.outer(shares[left], means[left] - before[left]))
        if (entered := p + reach) < count:
            means[entered] = before[entered] = matrix[rows[entered]].mean(axis=0)
        if 0 <= p < count:
            yield p, means, _window(samples, p)


def _targets(samples: Samples, p: int, cbow: bool) -> Iterator[tuple[Matrix, Matrix]]:
    """The output rows and labels of each of a position's updates."""
    targets = samples.targets[p]
    steps = np.arange(len(targets))
    if samples.codes is None:
        labels = steps == 0
        # As in word2vec.c, a noise word that is the real word is skipped.
        live = labels | (targets != targets[0])
    else:
        labels, live = samples.codes[p, 0] >> steps & 1 == 1, steps < samples.codes[p, 1]
    size = targets_per_update(len(targets), cbow, samples.codes is not None)
    for t in range(0, len(targets), size):
        part = t + np.flatnonzero(live[t : t + size])
        yield targets[part], labels[part]


def make_softmax_step(weights: Weights, cbow: bool) -> Step:
    """Skip-gram's word predicts its window here, so that one softmax serves all of it."""
    inputs, outputs = weights.inputs, weights.outputs
    batch = softmax_batch(len(outputs))

    def step(samples: Samples, rate: float) -> Loss:
        total, predictions = 0.0, 0
        cases = [
            (window, [p]) if cbow else (np.array([p]), window)
            for p in range(len(samples.windows))
            if len(window := _window(samples, p))
        ]
        for start in range(0, len(cases), batch):
            sources, goals = zip(*cases[start : start + batch], strict=True)
            hidden = np.array([inputs[samples.words[each]].mean(axis=0) for each in sources])
            counts = np.array(
                [np.bincount(samples.targets[each, 0], minlength=len(outputs)) for each in goals]
            )
            loss, _, _ = softmax_loss(hidden, outputs, counts)
            eased = counts * np.minimum(1, MAX_TARGETS / counts.sum(axis=1, keepdims=True))
            _, d_hidden, d_outputs = softmax_loss(hidden, outputs, eased)
            for each, gradient in zip(sources, d_hidden, strict=True):
                np.subtract.at(inputs, samples.words[each], rate * gradient / len(each))
            outputs[:] -= rate * d_outputs
            total += loss
            predictions += int(counts.sum())
        return Loss(total, predictions)

    return step
