"""Turns files and token lists into blocks of token spans."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from w2vcore.arrays import Ids
from w2vcore.corpus.files import TextFile
from w2vcore.corpus.pipeline import ahead
from w2vcore.errors import UnreadableCorpus
from w2vcore.params import TokenizerName
from w2vcore.text.scanner import LOOKAHEAD, find_tokens
from w2vcore.text.tokenizer import MAX_TOKEN_BYTES

_BATCH = 1 << 16  # tokens


@dataclass(frozen=True)
class Block:
    data: bytes
    spans: Ids  # (start, end) of each token; an empty span is a boundary
    fraction: float = 0.0  # of the corpus read, where that is known


class Source(Protocol):
    def blocks(self, tokenizer: TokenizerName, warnings: list[str]) -> Iterator[Block]: ...


@dataclass(frozen=True)
class Files:
    files: list[TextFile]
    encoding: str | None = None

    def blocks(self, tokenizer: TokenizerName, warnings: list[str]) -> Iterator[Block]:
        return ahead(self._scan(tokenizer, warnings))

    def _scan(self, tokenizer: TokenizerName, warnings: list[str]) -> Generator[Block, None, None]:
        sizes = [file.size() for file in self.files]
        total, before = max(sum(sizes), 1), 0
        for file, size in zip(self.files, sizes, strict=True):
            encoding = file.choose_encoding(self.encoding, warnings)
            carry = b""
            for text, position in chain(file.blocks(encoding), [("\n" * LOOKAHEAD, size)]):
                data = carry + text.encode(errors="replace")
                spans, carry = _hold_back(data, find_tokens(data, tokenizer))
                yield Block(data, spans, (before + position) / total)
            before += size


def _hold_back(data: bytes, spans: Ids) -> tuple[Ids, bytes]:
    """Keep the last token for the next block, if that block could change it."""
    start, end = spans[-1] if len(spans) else (0, 0)
    if start == end or end + LOOKAHEAD <= len(data):
        return spans, b""
    if end - start > 4 * MAX_TOKEN_BYTES:  # it will be skipped, so any long token can stand for it
        return spans[:-1], b"x" * 2 * MAX_TOKEN_BYTES + data[end:]
    return spans[:-1], data[start:]


@dataclass(frozen=True)
class Sentences:
    sentences: Iterable[Iterable[str]]

    def blocks(self, tokenizer: TokenizerName, warnings: list[str]) -> Iterator[Block]:
        batch: list[str] = []
        ends: list[int] = []
        for sentence in self.sentences:
            if isinstance(sentence, str | bytes) or not isinstance(sentence, Iterable):
                raise UnreadableCorpus(
                    f"a sentence must be a list of tokens, but one is {repr(sentence)[:60]};"
                    " split it, or pass the path of a text file"
                )
            batch += sentence
            ends.append(len(batch))
            if len(batch) + len(ends) >= _BATCH:
                yield _listed(batch, ends, tokenizer)
                batch, ends = [], []
        yield _listed(batch, ends, tokenizer)


def _listed(tokens: list[str], ends: list[int], tokenizer: TokenizerName) -> Block:
    """The block for sentences given as their tokens in a row, and where each one ends."""
    try:
        data = "\0".join([*tokens, ""]).encode()
    except TypeError:
        wrong = next(token for token in tokens if not isinstance(token, str))
        raise UnreadableCorpus(
            f"a token must be a string, but one is {repr(wrong)[:60]}; convert ids with str()"
        ) from None
    except UnicodeEncodeError:
        raise UnreadableCorpus("a token is not valid Unicode: it holds a lone surrogate") from None
    spans = nul_separated(data)
    if len(spans) != len(tokens):
        raise UnreadableCorpus("a token holds a NUL character, which no word may")
    # Where each sentence ends in `data`: that still holds once tokens are dropped or split.
    breaks = np.append(spans[:, 0], len(data))[ends]
    if tokenizer != "whitespace":
        spans = find_tokens(data, tokenizer)
    spans = spans[spans[:, 0] < spans[:, 1]]
    return Block(data, np.insert(spans, np.searchsorted(spans[:, 0], breaks), 0, axis=0))


def nul_separated(data: bytes) -> Ids:
    """The spans of strings that are each followed by a NUL."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    spans = np.zeros((len(ends), 2), np.int32)
    spans[1:, 0], spans[:, 1] = ends[:-1] + 1, ends
    return spans
