"""Skip-gram with negative sampling in plain NumPy: what every kernel is tested against."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vcore.training.sampling import Samples
from w2vcore.training.step import MAX_INPUTS, Loss, Step, targets_per_update
from w2vcore.training.weights import Weights

Matrix = NDArray[Any]


def logistic_loss(inputs: Matrix, outputs: Matrix, labels: Matrix) -> tuple[float, Matrix, Matrix]:
    """The loss of every input row against every output row, and its gradient in each of the two.

    A real pair (label 1) costs -log σ(w·c), and a noise pair (label 0) costs -log σ(-w·c). Either
    way, the derivative in w·c is σ(w·c) - label.
    """
    dots = inputs @ outputs.T
    loss = np.logaddexp(0, np.where(labels, -dots, dots)).sum(dtype=np.float64)
    errors = np.exp(-np.logaddexp(0, -dots)) - labels
    return float(loss), errors @ outputs, errors.T @ inputs


def make_step(weights: Weights) -> Step:
    inputs, outputs = weights.inputs, weights.outputs

    def step(samples: Samples, rate: float) -> Loss:
        total, predictions = 0.0, 0
        for p, (first, end) in enumerate(samples.windows):
            window = np.delete(samples.words[first:end], p - first)
            targets = samples.targets[p]
            labels = np.arange(len(targets)) == 0
            # As in word2vec.c, a noise word that is the real word is skipped.
            live = labels | (targets != targets[0])
            size = targets_per_update(len(targets))
            for start in range(0, len(window), MAX_INPUTS):
                context = window[start : start + MAX_INPUTS]
                for t in range(0, len(targets), size):
                    part = t + np.flatnonzero(live[t : t + size])
                    loss, d_inputs, d_outputs = logistic_loss(
                        inputs[context], outputs[targets[part]], labels[part]
                    )
                    np.subtract.at(inputs, context, rate * d_inputs)
                    np.subtract.at(outputs, targets[part], rate * d_outputs)
                    total += loss
                    predictions += len(context) * len(part)
        return Loss(total, predictions)

    return step
