"""What a trainer is given, and what it hands back."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from w2vcore.arrays import Doubles, Floats, Ids
from w2vcore.embeddings.data import Embeddings, Pieces
from w2vcore.params import TrainParams
from w2vcore.progress import Listener
from w2vcore.training.lexicon import Lexicon
from w2vcore.training.plan import Plan
from w2vcore.training.sampling import Sampler


@dataclass(frozen=True)
class Lesson:
    ids: Ids
    lexicon: Lexicon
    params: TrainParams
    plan: Plan
    sampler: Sampler
    base: Embeddings | None
    rng: np.random.Generator
    scratch: Path
    listener: Listener
    seconds: dict[str, float]  # a trainer adds the stages that it has beyond training


@dataclass(frozen=True)
class Learned:
    """Rows are in the lexicon's order."""

    vectors: Floats
    contexts: Floats
    loss: list[float]
    bias: Floats | Doubles | None = None  # None where it is the log of the noise distribution
    pieces: Pieces | None = None
    gpu_failure: str | None = None  # why the CPU took over
