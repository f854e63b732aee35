"""The library's public face."""

import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from w2vcore.arrays import Floats, Longs
from w2vcore.corpus import Corpus
from w2vcore.embeddings import folder
from w2vcore.embeddings.data import Embeddings
from w2vcore.embeddings.manifest import Manifest
from w2vcore.params import AnalogyMethod, Ranking, TrainParams
from w2vcore.progress import Listener, ignore
from w2vcore.search import contexts, queries
from w2vcore.search.index import Index
from w2vcore.search.lookup import Term, find_row, row_of, term_of
from w2vcore.search.queries import Centroid, Neighbor


class Model:
    """Word vectors and the queries on them. It never changes, so threads can share it."""

    def __init__(self, data: Embeddings, index: Index | None = None) -> None:
        self.data = data
        self._index = index or Index.build(data.vectors)

    def __repr__(self) -> str:
        return f"<Model of {self.manifest.words:,} words, dim {self.manifest.dim}>"

    def __len__(self) -> int:
        return self.manifest.words

    def __contains__(self, word: str) -> bool:
        return find_row(self.data, word) is not None

    @property
    def manifest(self) -> Manifest:
        """The parameters used, the loss, timings and warnings."""
        return self.data.manifest

    @cached_property
    def words(self) -> list[str]:
        """Most frequent first."""
        return list(self.data.vocabulary.words)

    @property
    def counts(self) -> Longs:
        return self.data.vocabulary.counts

    @property
    def vectors(self) -> Floats:
        """A read-only row of length 1 for each word."""
        return self.data.vectors

    def row(self, word: str) -> int:
        """The word's place in `words`, `counts` and `vectors`."""
        return row_of(self.data, word)

    def find(self, word: str) -> Term:
        """The word as the model has it, or as it builds it from subwords."""
        return term_of(self.data, word)

    def vector(self, word: str, normalize: bool = True) -> Floats:
        """A copy of the word's vector, at length 1 or as it was trained."""
        term = self.find(word)
        return term.vector * (1 if normalize else term.norm)

    def neighbors(self, word: str, k: int = 10) -> list[Neighbor]:
        """The k other words with the highest cosine, exactly; ties go to the more frequent."""
        return queries.neighbors(self.data, self._index, word, k)

    def similarity(self, a: str, b: str) -> float:
        """The cosine of two words."""
        return queries.similarity(self.data, a, b)

    def analogy(
        self,
        a: str | None = None,
        b: str | None = None,
        c: str | None = None,
        k: int = 10,
        method: AnalogyMethod = "add",
        *,
        positive: Sequence[str] = (),
        negative: Sequence[str] = (),
    ) -> list[Neighbor]:
        """a is to b as c is to what? Or: what is near all of `positive` and far from `negative`?"""
        sides = queries.sides(a, b, c, positive, negative)
        return queries.analogy(self.data, self._index, *sides, k, method)

    def centroid(self, text: str | Sequence[str], k: int = 10) -> Centroid:
        """The mean of a text's, or a token list's, unit vectors, and the other words nearest it."""
        return queries.centroid(self.data, self._index, text, k)

    def contexts(self, word: str, k: int = 10, by: Ranking = "probability") -> list[Neighbor]:
        """What the model expects around a word: by probability, or by its lift over chance."""
        return contexts.around(self.data, word, k, by)

    def fill_blank(self, text: str, k: int = 10, by: Ranking = "probability") -> list[Neighbor]:
        """The words that the model expects where the text has "___"."""
        return contexts.in_blank(self.data, text, k, by)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model folder. The path must be new, or an empty folder."""
        folder.write(Path(path), self.data, self._index.facts, self._index.write)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model folder. Its matrices are memory-mapped, so processes share them."""
    data = folder.read(Path(path))
    facts = data.manifest.index
    index = Index.open(Path(path) / folder.INDEX, data.vectors, facts) if facts else None
    return Model(data, index)


def train(
    corpus: Corpus,
    *,
    base: Model | str | os.PathLike[str] | None = None,
    progress: Listener = ignore,
    **params: Any,
) -> Model:
    """Train on a text file, a list of them, or an iterable of token lists, which is read once.

    `params` are those of `TrainParams`. `base` is a model, or its folder, to go on from; it is not
    changed. `progress` is called often; raise in it to stop.
    """
    # Imported here, so that a process which only serves loads none of training.
    from w2vcore.corpus.encoded import encode
    from w2vcore.corpus.inputs import Given
    from w2vcore.training.trainer import fit

    old = (
        None if base is None else base.data if isinstance(base, Model) else folder.read(Path(base))
    )
    given = Given.of(corpus)
    names = [file.name for file in given.files]
    checked = TrainParams.settle(params, old.manifest.params if old else None, names)
    with tempfile.TemporaryDirectory(prefix="w2v-") as scratch:
        encoded = encode(given.source(checked), given.tokenizer(checked), Path(scratch), progress)
        return Model(fit(encoded, checked, old, Path(scratch), progress))
