"""What long work says about itself as it goes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    stage: Literal["reading", "training", "saving"]
    fraction: float  # of this stage
    epoch: int = 0  # the one under way, counted from 1
    loss: tuple[float, ...] = ()  # one for each finished epoch
    words_per_second: float | None = None
    eta_seconds: float | None = None


# Called on the caller's thread. An exception that it raises stops the work.
Listener = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The listener for callers who do not ask."""
