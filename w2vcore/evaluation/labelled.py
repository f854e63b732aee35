"""Texts or words with a label each, from a table."""

from collections.abc import Sequence

from w2vcore.corpus.files import TextFile
from w2vcore.corpus.whole import read_table
from w2vcore.errors import UnreadableBenchmark
from w2vcore.evaluation.params import Benchmark

_LABELS = ("label", "category", "sentiment", "class", "stars", "rating", "target")
_TEXTS = ("word", "text", "sentence", "review", "body")


def from_table(file: TextFile, benchmark: Benchmark) -> tuple[list[str], list[str]]:
    """The texts and their labels. A row with no text is no item."""
    # The names help to find the header.
    names = [benchmark.column or _TEXTS[0], benchmark.label or _LABELS[1]]
    table, columns = read_table(file, encoding=benchmark.encoding, column=names)

    def find(parameter: str, given: str | None, usual: Sequence[str]) -> int:
        if given:
            return table.having(parameter, [given])[given]
        for name in usual:
            if (place := table.find(name)) is not None:
                return place
        raise table.unclear(f"none is called {' or '.join(usual[:2])}; name it with `{parameter}`")

    places = find("column", benchmark.column, _TEXTS), find("label", benchmark.label, _LABELS)
    texts, labels = [], []
    for number, cells in enumerate(zip(*(columns[place] for place in places), strict=True), 1):
        text, label = ((" ".join(c) if isinstance(c, list) else c or "").strip() for c in cells)
        if text and not label:
            raise UnreadableBenchmark(f"{file.name}, record {number:,}: {text!r:.60} has no label")
        if text:
            texts.append(text)
            labels.append(label)
    return texts, labels
