"""What every back end does with a run of samples.

At each position, the context words' input rows are scored against the output rows of the word
itself and of its noise words (Ji et al. 2016). A shared row's step is the sum over its partners,
so a large block would overshoot. The block is therefore cut into updates of at most MAX_INPUTS by
MAX_TARGETS, taken in turn, each a plain gradient step from the values before it.
"""

from collections.abc import Callable
from typing import NamedTuple

from w2vcore.training.sampling import Samples

MAX_INPUTS = 10
MAX_TARGETS = 6


class Loss(NamedTuple):
    total: float
    predictions: int


# Updates the weights in place at the given learning rate. Each thread has a step of its own.
Step = Callable[[Samples, float], Loss]


def targets_per_update(targets: int) -> int:
    """The size that cuts the targets into the fewest updates, as evenly as it can."""
    updates = -(-targets // MAX_TARGETS)
    return -(-targets // updates)
