"""Streams the text of a file, whatever its compression and encoding."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from w2vcore.errors import EmptyCorpus, UnreadableCorpus

BLOCK = 1 << 18  # characters; small enough that a block's tokens stay in the cache

_SAMPLE = 200_000
_DECOMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str  # what the user calls it; its ending tells the compression

    def size(self) -> int:
        with self._open():
            return self.path.stat().st_size

    def detect_encoding(self) -> str:
        with self._open() as (_, stream):
            found = chardet.detect(stream.read(_SAMPLE), prefer_superset=False, compat_names=False)
        if found["encoding"] is None:
            raise UnreadableCorpus(
                f"{self.name} is not text: it looks like {found['mime_type']}. Send plain text,"
                " which may be compressed as .gz, .bz2 or .xz; if it is text, set `encoding`"
            )
        return "utf-8" if found["encoding"] == "ascii" else found["encoding"]

    def choose_encoding(self, given: str | None, warnings: list[str]) -> str:
        encoding = given or self.detect_encoding()
        if not given and not encoding.startswith("utf"):
            warnings.append(f"{self.name} was read as {encoding}; `encoding` overrides that")
        return encoding

    def lines(self, encoding: str) -> Iterator[str]:
        """For formats whose lines are short."""
        rest = ""
        for text, _ in self.blocks(encoding):
            whole = rest + text
            cut = len(whole) - whole.endswith("\r")  # its \n may come in the next block
            *lines, rest = re.split(r"\r\n?|\n", whole[:cut])
            rest += whole[cut:]
            if len(rest) > BLOCK:
                raise UnreadableCorpus(f"{self.name} has a line of over {BLOCK:,} characters")
            yield from lines
        yield rest.rstrip("\r")

    def blocks(self, encoding: str) -> Iterator[tuple[str, int]]:
        """Pieces of the text, each with the number of the file's bytes read so far."""
        with self._open() as (raw, stream):
            text = io.TextIOWrapper(stream, encoding, newline="")
            try:
                while block := text.read(BLOCK):
                    if "\0" in block:
                        raise UnreadableCorpus(f"{self.name} is not text: it holds NUL bytes")
                    # Joined files have a byte-order mark in the middle too.
                    yield block.replace("\N{BYTE ORDER MARK}", ""), raw.tell()
            except UnicodeDecodeError as error:
                near = error.object[max(0, error.start - 30) : error.end + 10]
                raise UnreadableCorpus(
                    f"{self.name} is not valid {encoding} near {near!r}; save it as UTF-8, or set"
                    " `encoding` to the one it has, such as cp1252"
                ) from None
            except UnicodeError as error:
                raise UnreadableCorpus(f"{self.name} is not valid {encoding}: {error}") from None

    @contextmanager
    def _open(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        decompress = _DECOMPRESSORS.get(Path(self.name).suffix.lower(), nullcontext)
        try:
            # A pipe cannot be read twice, and would lose the part that told its encoding.
            if self.path.exists() and not self.path.is_file():
                raise UnreadableCorpus(f"{self.name} is a folder or a pipe; name the text files")
            with self.path.open("rb") as raw, decompress(raw) as stream:
                yield raw, stream
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise UnreadableCorpus(f"cannot read {self.name[:200]}: {cause}") from None


def check_text(files: list[TextFile], encoding: str | None) -> None:
    """Refuse at once what a look at the start of each file shows to be useless."""
    starts = [next(file.blocks(encoding or file.detect_encoding()), ("", 0))[0] for file in files]
    if all(len(start) < BLOCK // 2 and not start.strip() for start in starts):
        names = ", ".join(file.name for file in files[:5])
        raise EmptyCorpus(f"there is no text in {names}; send a file with a sentence on each line")
