"""Chooses the values that the user left unset, and says what to expect of the corpus."""

from dataclasses import dataclass

import joblib
import numpy as np

from w2vcore.arrays import Longs
from w2vcore.errors import NothingToLearn
from w2vcore.params import TrainParams

SMALL = 1_000_000  # tokens


@dataclass(frozen=True)
class Plan:
    tokens: int  # in the corpus, rare ones included
    words: int
    runs: int  # the pieces that an epoch is cut into
    min_count: int
    sample: float
    epochs: int
    learning_rate: float
    threads: int
    backend: str
    warnings: tuple[str, ...]


def make_plan(params: TrainParams, counts: Longs) -> Plan:
    """`counts` has every word of the corpus, most frequent first."""
    tokens = int(counts.sum())
    min_count = params.min_count or (5 if tokens >= 100_000 else 2 if tokens >= 10_000 else 1)
    words = int(np.count_nonzero(counts >= min_count))
    if words < 2:
        raise _too_few_words(counts, min_count)
    runs = -(-tokens // min(max(tokens // 256, 1 << 11), 1 << 15))
    return Plan(
        tokens=tokens,
        words=words,
        runs=runs,
        min_count=min_count,
        # Among a few words all are frequent, and 1e-4 would leave hardly a pair on any line.
        sample=float(f"{max(1e-4, 0.2 / words):.2g}") if params.sample is None else params.sample,
        epochs=params.epochs or (5 if tokens >= SMALL else round(15 * (SMALL / tokens) ** 0.2)),
        learning_rate=params.learning_rate or 0.05,
        # Threads hear of each other's work once a run, so each needs a few runs in an epoch.
        threads=min(params.threads or joblib.cpu_count(), max(runs // 8, 1)),
        backend="cpu" if params.backend == "auto" else params.backend,
        warnings=tuple(_warnings(counts, words)),
    )


def _too_few_words(counts: Longs, min_count: int) -> NothingToLearn:
    if len(counts) < 2:
        return NothingToLearn(
            f"the corpus has one distinct word (seen {counts[0]:,} times), and training needs two"
            " or more; send more text, with spaces between its words"
        )
    return NothingToLearn(
        f"min_count={min_count} leaves {'one word' if counts[0] >= min_count else 'no word'}: the"
        f" commonest is seen {counts[0]:,} times. Set min_count={counts[1]} or less, or send more"
        " text"
    )


def _warnings(counts: Longs, words: int) -> list[str]:
    tokens, warnings = int(counts.sum()), []
    if tokens < min(100_000, 200 * words):
        warnings.append(
            f"{tokens:,} tokens are too few for meaningful vectors, whatever the settings. Frequent"
            " words start to make sense at about 1 million tokens (6 MB of English), and most"
            " words at 10 million"
        )
    if (once := np.count_nonzero(counts == 1) / tokens) > 0.5 and tokens >= 1000:
        warnings.append(
            f"{once:.0%} of the tokens occur only once. Text that has no spaces between its words,"
            " such as Chinese, must be split into words first"
        )
    return warnings
