"""Writes a format's files to a path, whole or not at all, and never over anything."""

import bz2
import gzip
import lzma
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from w2vcore.embeddings.data import Embeddings
from w2vcore.embeddings.folder import check_free, sync
from w2vcore.errors import Conflict, InvalidParameter, StorageFailed
from w2vcore.formats import GivenMarks
from w2vcore.formats.params import ExportParams
from w2vcore.formats.review import marks_of
from w2vcore.formats.selection import Files, Selection
from w2vcore.formats.synonyms import NeighborTable, Synonyms
from w2vcore.formats.table import WRITERS

# Other tools go by a name's ending, so a file that has one of these must be compressed.
_COMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": partial(gzip.open, mode="wb", compresslevel=1),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb", preset=0),
}


def write(
    path: Path,
    data: Embeddings,
    params: ExportParams,
    marks: GivenMarks | None,
    table: NeighborTable,
    save: Callable[[Path], None],
) -> list[str]:
    """`save` writes the model's own folder. Returns the warnings."""
    writer, ending = WRITERS[params.format], path.suffix.lower()
    as_folder = writer.ending == ".zip" and ending != ".zip"
    if ending in (".zst", ".tar", ".tgz") or (as_folder and ending in _COMPRESSORS):
        can = "a folder or a .zip" if as_folder else "plain, or as .gz, .bz2, .xz or .zip"
        raise InvalidParameter(f"format={params.format} is not written as {ending}, but {can}")
    if not as_folder and os.path.lexists(path):
        raise Conflict(f"{path} already exists; choose a new name")
    check_free(path)
    normalize = writer.normalize if params.normalize is None else params.normalize
    chosen = Selection(data, params.limit, normalize)
    subject: Selection | Synonyms = chosen
    if params.of_synonyms:
        subject = Synonyms(chosen, params, marks_of(marks or {}), table)
    elif marks:
        raise InvalidParameter(f"marks makes no sense for format={params.format}")
    files = writer.files(subject) if writer.files else {}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # An empty folder that is there already may be a mount, or the working directory.
        home = path if path.is_dir() else path.parent
        with tempfile.TemporaryDirectory(prefix=".w2v-", dir=home) as scratch:
            part = Path(scratch, path.name or "export")
            if not writer.files:
                save(saved := part if as_folder else Path(scratch, "model"))
                files = {} if as_folder else _copies(saved)
            if as_folder:
                _to_folder(files, part)
            elif ending == ".zip":
                _to_zip(files, part, writer.ending)
            else:
                _to_file(files, part)
            sync(part)
            for each in list(part.iterdir()) if home == path else [part]:
                if os.path.lexists(home / each.name):
                    raise Conflict(f"{home / each.name} was made meanwhile; choose a new name")
                each.rename(home / each.name)
    except OSError as error:
        raise StorageFailed(f"cannot write {path}: {error.strerror or error}") from None
    return chosen.warnings


def _copies(folder: Path) -> Files:
    def copy(path: Path, to: BinaryIO) -> None:
        with path.open("rb") as file:
            shutil.copyfileobj(file, to, 1 << 20)

    return {path.name: partial(copy, path) for path in sorted(folder.iterdir())}


def _to_file(files: Files, path: Path) -> None:
    compress = _COMPRESSORS.get(path.suffix.lower())
    with compress(path) if compress else path.open("wb") as file:
        files[""](file)


def _to_folder(files: Files, path: Path) -> None:
    path.mkdir(exist_ok=True)
    for name, write in files.items():
        with (path / name).open("wb") as file:
            write(file)
        sync(path / name)


def _to_zip(files: Files, path: Path, ending: str) -> None:
    """Not compressed: floats hardly shrink."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, write in files.items():
            member = zipfile.ZipInfo(name or Path(path.stem).with_suffix(ending).name)
            member.external_attr = 0o644 << 16
            with archive.open(member, "w", force_zip64=True) as file:
                write(file)  # type: ignore[arg-type]
