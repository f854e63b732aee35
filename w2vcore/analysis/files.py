"""The files that analyses are given. The readers are imported late, since they need numba."""

import json
import os
import re
from pathlib import Path
from typing import Any

from w2vcore.errors import UnreadableBenchmark

_HEADING = re.compile(r"(word|term|synonym|antonym)s?[ _]?\d*", re.I)


def read_weat(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A published test, as keywords for `weat`."""
    from w2vcore.corpus.files import TextFile
    from w2vcore.corpus.whole import read_texts

    text = "".join(text for _, text in read_texts(TextFile(Path(path), os.fspath(path)), None))
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        raise UnreadableBenchmark(f"{path}, line {error.lineno:,}: not JSON: {error.msg}") from None
    if not isinstance(found, dict):
        raise UnreadableBenchmark(f"{path} must be an object with targ1, targ2, attr1 and attr2")
    return found


def read_pairs(path: str | os.PathLike[str]) -> list[tuple[str, str]]:
    """The first word of each line with each of the others."""
    from w2vcore.corpus.files import TextFile
    from w2vcore.evaluation import lines

    pairs = []
    for text in lines.read(TextFile(Path(path), os.fspath(path)), None):
        rows = lines.rows(text)
        if rows and all(map(_HEADING.fullmatch, rows[0][1])):
            rows.pop(0)
        for line, (word, *others) in rows:
            if not word or not any(others):
                raise line.fault("is not a word and one or more others")
            pairs += [(word, other) for other in others if other]
    return pairs
