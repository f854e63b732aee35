"""Files that are read whole, such as metadata and benchmarks, with a corpus's readers."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from w2vcore.corpus.files import TextFile
from w2vcore.corpus.reader import Reader
from w2vcore.corpus.report import Report
from w2vcore.errors import EmptyCorpus, InvalidParameter
from w2vcore.params import TrainParams

if TYPE_CHECKING:
    from w2vcore.corpus.tables.table import Table

MAX_BYTES = 1 << 30  # unpacked


def read_texts(file: TextFile, encoding: str | None) -> Iterator[tuple[str, str]]:
    """The name and the text of the file, or of each in a folder or an archive."""
    with closing(
        Reader([file], TrainParams(encoding=encoding), Report(), max_unpacked=MAX_BYTES)
    ) as reader:
        yield from reader.texts()


def read_table(file: TextFile, **reading: Any) -> tuple["Table", list[list[Any]]]:
    """The file's one table, and each of its columns' cells: strings, lists of them, or None."""
    params = TrainParams.parse({"header": True} | reading)
    with closing(Reader([file], params, Report(), max_unpacked=MAX_BYTES)) as reader:
        found = None
        for table in reader.tables():
            if found:
                raise InvalidParameter(f"{file.name} holds several tables; save one by itself")
            found = table, list[list[Any]]([] for _ in table.columns)
            for batch in table.read(list(range(len(table.columns)))):
                for cells, column in zip(found[1], batch, strict=True):
                    cells += column.to_pylist()
    if found is None:
        raise EmptyCorpus(f"{file.name} has no rows")
    return found
