"""Nearly exact search: FAISS scans 4-bit codes of the nearest clusters, and floats decide."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import faiss
import numpy as np
from pydantic import BaseModel

from w2vcore.arrays import Floats, Longs
from w2vcore.errors import BadModel
from w2vcore.progress import Listener, Progress
from w2vcore.search.hits import Ask, Hits
from w2vcore.search.index import Index
from w2vcore.search.scan import score

_GOAL = 0.994  # on the tuning words, so that others stay over 0.99
_K, _SAMPLE, _CHUNK = 10, 2000, 1 << 15
_LEAST_WORDS = 1000
_MOST_CANDIDATES = 1 << 20  # at a time


class Tuning(BaseModel):
    clusters: int
    probes: int  # clusters scanned
    candidates: int  # scored from floats, for every ten that are wanted
    recall: float  # at 10, for uniformly drawn words that it was not tuned on


@dataclass(frozen=True)
class Approximate:
    exact: Index
    lists: Any  # the FAISS index
    tuning: Tuning

    @classmethod
    def build(cls, exact: Index, listener: Listener) -> "Approximate | None":
        """None where no setting reaches the recall with less work than the exact search."""
        vectors, rng = exact.vectors, np.random.default_rng(0)
        if len(vectors) < _LEAST_WORDS:
            return None
        clusters, width = round(1.3 * math.sqrt(len(vectors))), -(-vectors.shape[1] // 4) * 4
        lists: Any = faiss.index_factory(width, f"IVF{clusters},PQ{width // 2}x4fs")
        lists.cp.min_points_per_centroid = 1  # or it prints a warning
        sample = np.sort(rng.permutation(len(vectors))[: 100 * clusters])
        lists.train(_centered(vectors[sample], exact, width))
        for start in range(0, len(vectors), _CHUNK):
            listener(Progress("searching", 0.3 + 0.5 * start / len(vectors)))
            lists.add(_centered(vectors[start : start + _CHUNK], exact, width))
        untuned = Tuning(clusters=clusters, probes=1, candidates=4 * _K, recall=0)
        return cls(exact, lists, untuned)._tuned(rng.permutation(len(vectors))[: 2 * _SAMPLE])

    @classmethod
    def open(cls, folder: Path, exact: Index) -> Self:
        try:
            tuning = Tuning.model_validate_json((folder / "tuning.json").read_bytes())
            return cls(exact, faiss.read_index(str(folder / "index.faiss")), tuning)
        except (OSError, RuntimeError, ValueError) as error:
            raise BadModel(f"cannot read the approximate index in {folder}: {error}") from None

    @property
    def nbytes(self) -> int:
        return int(self.lists.ntotal * (self.lists.code_size + 8))

    def save(self, folder: Path) -> None:
        (folder / "index.faiss").write_bytes(faiss.serialize_index(self.lists).data)
        (folder / "tuning.json").write_text(self.tuning.model_dump_json())

    def search(self, ask: Ask) -> Hits:
        left_out = np.bincount(ask.without // ask.size, minlength=1).max()
        wanted = self.tuning.candidates * -(-ask.k // _K) + int(left_out)
        # A filter would empty the candidates, and many of them cost more than the exact scan.
        if ask.allowed is not None or 4 * wanted > ask.size or len(ask.queries) == 0:
            return self.exact.search(ask)
        parts = ask.parts(max(_MOST_CANDIDATES // wanted, 1))
        hits = Hits.joined([self._search(part, wanted) for part in parts])
        return hits if hits.rows[:, -1].min() >= 0 else self._topped_up(ask, hits)

    def _search(self, ask: Ask, wanted: int) -> Hits:
        settings = faiss.SearchParametersIVF()
        settings.nprobe = self.tuning.probes
        queries = _centered(ask.queries, self.exact, self.lists.d)
        with _alone_if(len(queries) < 8):
            _, candidates = self.lists.search(queries, wanted, params=settings)
        return score(self.exact.vectors, ask, candidates).best(ask.k)

    def _topped_up(self, ask: Ask, hits: Hits) -> Hits:
        """Where the clusters that were scanned held fewer than k."""
        short = np.flatnonzero(hits.rows[:, -1] < 0)
        hits.rows[short], hits.scores[short] = self.exact.search(ask.take(short))
        return hits

    def _tuned(self, rows: Longs) -> "Approximate | None":
        """Widens whichever of the two settings gains more recall for its cost, until the goal."""
        asks = [Ask.for_rows(self.exact.vectors, half, _K) for half in np.array_split(rows, 2)]
        floors = [self.exact.search(ask).scores[:, -1:] for ask in asks]

        def tried(half: int, **changes: int) -> "Approximate":
            other = replace(self, tuning=self.tuning.model_copy(update=changes))
            found = other._search(asks[half], other.tuning.candidates + 1)
            other.tuning.recall = float((found.scores >= floors[half]).mean())  # a tie is as good
            return other

        def cost(tuning: Tuning) -> float:
            """In rows of the exact scan, roughly."""
            return asks[0].size * tuning.probes / tuning.clusters / 2 + 20 * tuning.candidates

        now = tried(0, probes=max(self.tuning.clusters // 128, 1)).tuning
        while now.recall < _GOAL:
            if cost(now) > asks[0].size:
                return None
            probes = min(math.ceil(1.4 * now.probes), now.clusters)
            options = [tried(0, probes=now.probes, candidates=math.ceil(1.4 * now.candidates))]
            if probes > now.probes:
                options.append(tried(0, probes=probes, candidates=now.candidates))
            gains = [
                (o.tuning.recall - now.recall + 1e-6) / (cost(o.tuning) - cost(now))
                for o in options
            ]
            now = options[int(np.argmax(gains))].tuning
        return tried(1, probes=now.probes, candidates=now.candidates)


def _centered(vectors: Floats, exact: Index, width: int) -> Floats:
    """Between unit vectors, distance ranks as the cosine does; and it ignores this shift."""
    shifted = np.zeros((len(vectors), width), np.float32)
    np.subtract(vectors, exact.codes.center, out=shifted[:, : vectors.shape[1]])
    return shifted


@contextmanager
def _alone_if(small: bool) -> Iterator[None]:
    """Waking OpenMP's threads takes longer than a query. The setting is this thread's own."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1 if small else threads)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)
