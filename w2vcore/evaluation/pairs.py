"""Relatedness and selectional preference: do cosines rank pairs of words as people did?"""

import math
import re
from typing import Any

import numpy as np
from scipy.stats import rankdata

from w2vcore.arrays import Mask
from w2vcore.evaluation import lines
from w2vcore.evaluation.params import Benchmark
from w2vcore.evaluation.task import Subject, Z
from w2vcore.search.hits import cosines

_NUMBER = re.compile(r"[-+]?(\d{1,30}([.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)?")
_SCORES = ("score", "simlex999", "similarity", "sim", "rating", "mean", "human (mean)")


class Pairs:
    def __init__(self, benchmark: Benchmark) -> None:
        self._words: list[str] = []
        self._gold: list[float] = []
        for text in lines.read(lines.file_of(benchmark), benchmark.encoding):
            rows, place, width = lines.rows(text), 2, 3
            if rows and len(rows[0][1]) >= 3 and not any(map(_NUMBER.fullmatch, rows[0][1][2:])):
                header, names = rows.pop(0)
                place, width = _score_column(header, names, benchmark.label), len(names)
            for line, cells in rows:
                if not place < len(cells) <= width or not all(cells[:2]):
                    raise line.fault("is not two words and a score")
                if not _NUMBER.fullmatch(cells[place]):
                    raise line.fault(f"has {cells[place]!r:.30} where a score should be")
                self._words += cells[:2]
                self._gold.append(float(cells[place].replace(",", ".")))
        if not self._gold:
            raise lines.nothing_in(benchmark, "lines of two words and a score")

    def covered(self, subject: Subject) -> Mask:
        return np.asarray((subject.rows(self._words).reshape(-1, 2) >= 0).all(axis=1))

    def score(self, subject: Subject, chosen: Mask) -> dict[str, Any]:
        a, b = subject.model.vectors[subject.rows(self._words).reshape(-1, 2)[chosen].T]
        ours, gold = rankdata(cosines(a, b)), rankdata(np.array(self._gold)[chosen])
        if len(gold) < 4 or not (np.ptp(ours) and np.ptp(gold)):
            return {"metric": "Spearman", "score": None}
        rho = float(np.corrcoef(ours, gold)[0, 1])
        # Fisher's transform, with Bonett and Wright's (2000) variance for ranks.
        middle = math.atanh(min(max(rho, -1 + 1e-12), 1 - 1e-12))
        half = Z * math.sqrt((1 + rho * rho / 2) / (len(gold) - 3))
        interval = math.tanh(middle - half), math.tanh(middle + half)
        return {"metric": "Spearman", "score": rho, "interval": interval}


def _score_column(header: lines.Line, names: list[str], wanted: str | None) -> int:
    lowered = [name.lower() for name in names]
    for name in [wanted.lower()] if wanted else _SCORES:
        if name in lowered[2:]:
            return lowered.index(name, 2)
    if wanted or len(names) > 3:
        raise header.fault("is not two words and a score; if it is a header, set `label`")
    return 2
