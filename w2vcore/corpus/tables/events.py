"""Sorts events by group and time, on disk, and cuts them into sequences."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2vcore.arrays import Doubles, Longs
from w2vcore.corpus.pieces import Listed
from w2vcore.corpus.tables import database
from w2vcore.corpus.tables.cells import as_listed
from w2vcore.corpus.tables.table import Column
from w2vcore.errors import StorageFailed, TooLarge

BATCH = 1 << 17
_INSERT = 1 << 20  # rows at a time: whole row groups go straight to the file, compressed
_ROW_BITS = 44


class Events:
    """Events of one group and time stay in the order in which they were read."""

    def __init__(self, scratch: Path | None) -> None:
        self.count = 0
        self._scratch, self._stack = scratch, ExitStack()
        self._waiting: list[pa.RecordBatch] = []
        self._database: duckdb.DuckDBPyConnection | None = None

    def add(self, groups: Column, times: Doubles, finer: Longs | int, items: Column) -> None:
        ties = (finer << _ROW_BITS) + np.arange(self.count, self.count + len(items))
        self._waiting.append(pa.record_batch([groups, times, ties, items], list("gtni")))
        self.count += len(items)
        if sum(map(len, self._waiting)) >= _INSERT:
            self._store()

    def sequences(self, gap: float, max_length: int | None) -> Iterator[Listed]:
        group, time, length = pa.array([None], pa.string()), 0.0, 0  # of the event before
        for groups, times, items in self._sorted():
            starts = pc.not_equal(groups, pa.concat_arrays([group, groups[:-1]])).fill_null(True)
            starts = starts.to_numpy(zero_copy_only=False) | (np.diff(times, prepend=time) > gap)
            if max_length:
                places = np.arange(len(starts))
                places -= np.maximum.accumulate(np.where(starts, places, -length))
                starts, length = places % max_length == 0, int(places[-1]) + 1
            group, time = groups[-1:], times[-1]
            yield as_listed(items, np.flatnonzero(starts))
        yield Listed(b"", 0, [0])

    def close(self) -> None:
        self._stack.close()

    def _sorted(self) -> Iterator[tuple[Column, Doubles, Column]]:
        if not self.count:
            return
        with _resources():
            sort = self._store().sql("SELECT g, t, i FROM events ORDER BY g, t, n")
            for batch in sort.to_arrow_reader(BATCH):
                yield batch["g"], batch["t"].to_numpy(), batch["i"]

    def _store(self) -> duckdb.DuckDBPyConnection:
        with _resources():
            if self._database is None:
                folder = self._stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch))
                self._database = self._stack.enter_context(database.connect(Path(folder)))
                self._database.execute("CREATE TABLE events (g TEXT, t DOUBLE, n BIGINT, i TEXT)")
            if self._waiting:
                self._database.register("batch", pa.Table.from_batches(self._waiting))
                self._database.execute("INSERT INTO events FROM batch").fetchall()
                self._waiting = []
        return self._database


@contextmanager
def _resources() -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.TransactionException) as error:
        raise StorageFailed(f"cannot sort the events on disk: {str(error)[:200]}") from None
    except duckdb.OutOfMemoryException as error:
        raise TooLarge(f"no room to sort the events: {str(error)[:200]}") from None
