"""Reads a corpus back as the trainer sees it, and writes tables for that."""

import csv
import io
import json
import tempfile
from collections import Counter
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from w2vcore import TrainParams
from w2vcore.corpus.inputs import Given


def read_back(corpus, name="corpus.txt", **params):
    """The lines of tokens, and the warnings. Bytes or a dict of them are saved as files first."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(corpus, bytes):
            corpus = {name: corpus}
        if isinstance(corpus, dict):
            corpus = save(Path(folder) / "in", corpus)
        given = corpus if isinstance(corpus, Given) else Given.of(corpus)
        names = [file.name for file in given.files]
        encoded = given.encode(TrainParams.settle(params, None, names), Path(folder))
        words = [word.decode() for word in encoded.words()]
        lines = [[]]
        for word in encoded.ids.tolist():
            lines.append([]) if word < 0 else lines[-1].append(words[word])
        counts = Counter(word for line in lines for word in line)
        assert list(zip(words, encoded.counts.tolist(), strict=True)) == counts.most_common()
        assert lines.pop() == []
        return lines, [each.replace(f"{folder}/in/", "") for each in encoded.summary.warnings]


def lines_of(corpus, name="corpus.txt", **params):
    return [" ".join(line) for line in read_back(corpus, name, **params)[0]]


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def as_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def as_parquet(table):
    pq.write_table(
        table if isinstance(table, pa.Table) else pa.Table.from_pylist(table), out := io.BytesIO()
    )
    return out.getvalue()


def as_xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


WRITERS = {
    "a.csv": as_csv,
    "a.tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "a.jsonl": lambda rows: as_jsonl(as_records(rows)),
    "a.json": lambda rows: json.dumps(as_records(rows), indent=1).encode(),
    "a.parquet": lambda rows: as_parquet(as_records(rows)),
    "a.xlsx": lambda rows: as_xlsx(data=rows),
}
