"""The trained data."""

from dataclasses import dataclass

from w2vcore.arrays import Floats
from w2vcore.embeddings.manifest import Manifest
from w2vcore.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Embeddings:
    manifest: Manifest
    vocabulary: Vocabulary
    vectors: Floats  # unit length
    norms: Floats  # the lengths that they were trained to
    contexts: Floats

    def __post_init__(self) -> None:
        # The index is made from these, and would silently disagree with an edit.
        for array in (self.vectors, self.norms, self.contexts):
            array.flags.writeable = False
