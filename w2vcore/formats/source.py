"""Opens a file to import, through whatever archive and compression its first bytes show."""

import errno
import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from w2vcore.corpus.unpacking import DAMAGE, DECOMPRESSORS
from w2vcore.errors import StorageFailed, UnreadableVectors
from w2vcore.progress import Listener, Progress

HEAD = 1 << 18  # bytes by which a format is told
_MOST_MEMBERS = 10_000


class Member(NamedTuple):
    size: int
    open: Callable[[], Any]


@dataclass(frozen=True)
class Source:
    name: str  # what the user calls it
    stream: io.BufferedReader
    head: bytes
    members: Mapping[str, Member] | None  # an archive's files, in its order
    report: Callable[[], None]  # tells the listener how much has been read

    def refuse(self, fault: str) -> UnreadableVectors:
        return UnreadableVectors(f"{self.name} {fault}")


@contextmanager
def opened(path: Path, name: str, member: str | None, listener: Listener) -> Iterator[Source]:
    """The file, or its `member`. A folder is read as an archive is."""
    try:
        with ExitStack() as stack:
            yield _source(stack, path, name, member, listener)
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise StorageFailed(f"cannot unpack {name}: {cause}") from None
        raise UnreadableVectors(f"cannot read {name}: {cause}") from None


def _source(
    stack: ExitStack, path: Path, name: str, member: str | None, listener: Listener
) -> Source:
    members: dict[str, Member] | None
    if path.is_dir():
        files = [each for each in sorted(path.iterdir()) if each.is_file()]
        members = {f.name: Member(f.stat().st_size, partial(f.open, "rb")) for f in files}
        raw: Any = io.BytesIO()
    elif path.exists() and not path.is_file():  # an archive's list of members lies at its end
        raise UnreadableVectors(f"{name} is a pipe or a device; save it as a file first")
    else:
        raw = stack.enter_context(path.open("rb", buffering=0))
    stream, size = _decompressed(stack, raw), max(path.stat().st_size, 1)
    if not path.is_dir():
        members = _members(stack, stream)
    if members:  # macOS adds a hidden twin of every file
        members = {key: each for key, each in members.items() if PurePosixPath(key).name[:1] != "."}
    if members and member is None and len(members) == 1:
        (member,) = members
    if member is not None:
        if not members or member not in members:
            held = f"it holds {listed(members)}" if members else "it is not an archive"
            raise UnreadableVectors(f"{name} has no member {member!r}: {held}")
        stream = _decompressed(stack, members[member].open())
        name, members = f"{member[:200]} in {name}", None

    def report() -> None:
        listener(Progress("reading", min(raw.tell() / size, 1)))

    return Source(name, stream, stream.peek(HEAD) if members is None else b"", members, report)


def listed(members: Mapping[str, Member]) -> str:
    return ", ".join(name[:100] for name in list(members)[:10]) + ", ..." * (len(members) > 10)


def _decompressed(stack: ExitStack, raw: Any) -> io.BufferedReader:
    stream = stack.enter_context(io.BufferedReader(raw, HEAD))
    for magic, decompress in DECOMPRESSORS.items():
        if re.match(magic, stream.peek(HEAD)):
            return stack.enter_context(io.BufferedReader(decompress(stream), HEAD))
    return stream


def _members(stack: ExitStack, stream: io.BufferedReader) -> dict[str, Member] | None:
    head = stream.peek(HEAD)
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        zipped = stack.enter_context(_unzip(zipfile.ZipFile, stream))
        return {
            each.filename: Member(each.file_size, partial(_unzip, zipped.open, each.filename))
            for each in zipped.infolist()
            if not each.is_dir()
        }
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        tar = stack.enter_context(tarfile.TarFile(fileobj=stream))
        entries = list(islice(tar, _MOST_MEMBERS + 1))
        if len(entries) > _MOST_MEMBERS:
            raise tarfile.TarError(f"it has over {_MOST_MEMBERS:,} members; unpack it first")
        return {
            each.name: Member(each.size, partial(tar.extractfile, each))
            for each in entries
            if each.isfile()
        }
    return None


def _unzip(step: Callable[[Any], Any], what: Any) -> Any:
    try:
        return step(what)
    except (RuntimeError, ValueError) as error:  # a password, or a method such as Deflate64
        raise zipfile.BadZipFile(f"{str(error)[:200]}; unpack it first") from None
