"""Chooses the reader and the tokenizer for what a user calls a corpus."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

from w2vcore.corpus import Corpus
from w2vcore.corpus.files import TextFile
from w2vcore.corpus.pairs import PairFiles, Pairs
from w2vcore.corpus.sources import Files, Sentences, Source
from w2vcore.params import TokenizerName, TrainParams


@dataclass(frozen=True)
class Given:
    """Files, or if there are none, token lists."""

    files: list[TextFile]
    sentences: Iterable[Iterable[str]] = ()

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        """A path, paths, or token lists, told apart by the first item."""
        items: Iterator[Any] = iter([corpus] if isinstance(corpus, str | os.PathLike) else corpus)
        for first in items:
            if not isinstance(first, str | os.PathLike):
                return cls([], chain([first], items))
            return cls([TextFile(Path(path), os.fspath(path)) for path in chain([first], items)])
        return cls([])

    def source(self, params: TrainParams) -> Source:
        if not self.files:
            return Pairs(self.sentences) if params.input == "pairs" else Sentences(self.sentences)
        if params.input in ("pairs", "conllu"):
            return PairFiles(self.files, params.encoding, params.input)
        return Files(self.files, params.encoding)

    def tokenizer(self, params: TrainParams) -> TokenizerName:
        verbatim = not self.files or params.input == "pairs" or params.window == "all"
        return params.tokenizer or ("whitespace" if verbatim else "words")
