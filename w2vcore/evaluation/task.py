"""What every kind of benchmark is, and what they share."""

import math
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from w2vcore.arrays import Longs, Mask
from w2vcore.evaluation.params import EvaluationParams
from w2vcore.model import Model

Z = 1.96  # for 95%


@dataclass(frozen=True)
class Subject:
    """A model as benchmarks see it: its most frequent words, in any case."""

    model: Model
    params: EvaluationParams

    @property
    def size(self) -> int:
        return min(len(self.model), self.params.limit)

    @cached_property
    def spellings(self) -> dict[str, list[int]]:
        """Each word's rows, the most frequent first."""
        found: dict[str, list[int]] = {}
        for row, word in enumerate(self.model.data.vocabulary.words[: self.size]):
            found.setdefault(self.key(word), []).append(row)
        return found

    def key(self, word: str) -> str:
        return unicodedata.normalize("NFC", word if self.params.case_sensitive else word.upper())

    def rows(self, words: list[str]) -> Longs:
        """-1 for an unknown word."""
        rows = {word: self.spellings.get(self.key(word), (-1,))[0] for word in set(words)}
        return np.array([rows[word] for word in words], np.int64)


class Task(Protocol):
    """A benchmark that has been read. Its class is called with the `Benchmark`."""

    def covered(self, subject: Subject) -> Mask:
        """Which of its items the model can be scored on."""

    def score(self, subject: Subject, chosen: Mask) -> dict[str, Any]:
        """Fields of `Score`, from those items."""


def accuracy(right: Mask) -> dict[str, Any]:
    """With Wilson's interval."""
    if (count := len(right)) == 0:
        return {"score": None}
    share, spread = float(right.mean()), Z * Z / count
    half = math.sqrt(spread * (share * (1 - share) + spread / 4))
    ends = ((share + spread / 2 + side * half) / (1 + spread) for side in (-1, 1))
    return {"score": share, "interval": tuple(min(max(end, 0), 1) for end in ends)}
