"""The phrase table, and how it joins a query's tokens. `corpus/phrases.py` does so on ids."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from pydantic import BaseModel

JOINER = "_"
MAX_CONNECTORS = 3  # in a row, inside one phrase


class PhraseFile(BaseModel):
    connectors: list[str]
    passes: list[list[tuple[str, ...]]]


@dataclass(frozen=True)
class Phrases:
    """A phrase is two words, with only connectors between them. Each pass has its own."""

    connectors: frozenset[str]
    passes: tuple[frozenset[tuple[str, ...]], ...]

    def join(self, tokens: Sequence[str], known: Container[str] | None = None) -> list[str]:
        """From the left, each word that starts a phrase takes it. One not `known` comes apart."""
        parts: dict[str, Sequence[str]] = {}
        for phrases in self.passes:
            joined, start = [], 0
            while start < len(tokens):
                end = start + 1
                while end < min(len(tokens), start + 1 + MAX_CONNECTORS):
                    if tokens[end] not in self.connectors:
                        break
                    end += 1
                end = end + 1 if tuple(tokens[start : end + 1]) in phrases else start + 1
                joined.append(JOINER.join(tokens[start:end]))
                if end > start + 1:
                    parts[joined[-1]] = tokens[start:end]
                start = end
            tokens = joined
        if known is not None:
            for _ in self.passes:
                apart = ([each] if each in known else parts.get(each, [each]) for each in tokens)
                tokens = list(chain.from_iterable(apart))
        return list(tokens)

    def to_json(self) -> bytes:
        passes = [sorted(phrases) for phrases in self.passes]
        return (
            PhraseFile(connectors=sorted(self.connectors), passes=passes).model_dump_json().encode()
        )

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        stored = PhraseFile.model_validate_json(data)
        return cls(frozenset(stored.connectors), tuple(map(frozenset, stored.passes)))
