"""Exact top-k by inner product, reading a quarter of the bytes.

FAISS scans the vectors rounded to 8 bits, and its best candidates are scored again in float32. With
q̂ and v̂ the rounded query and row, and v of length 1,

    |q·v - q̂·v̂| ≤ ‖q - q̂‖ + ‖q̂‖ ‖v - v̂‖

so the answer is proven once no row outside the candidates could reach the k-th score. Where it is
not, the float32 matrix is scanned.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import faiss
import numpy as np

from w2vcore.arrays import Floats, Longs
from w2vcore.embeddings.manifest import IndexFacts
from w2vcore.errors import BadModel

_PAD = 32  # FAISS vectorises its 8-bit scan only for whole multiples
_CHUNK = 4096
_ROUNDING = 1e-5  # more than float32 loses in a product of unit vectors


@dataclass(frozen=True)
class Index:
    vectors: Floats
    codes: Any  # the FAISS index
    facts: IndexFacts

    @classmethod
    def build(cls, vectors: Floats) -> Self:
        width = -(-vectors.shape[1] // _PAD) * _PAD
        kind = faiss.ScalarQuantizer.QT_8bit_direct_signed
        codes = faiss.IndexScalarQuantizer(width, kind, faiss.METRIC_INNER_PRODUCT)
        codes.codes.resize(len(vectors) * width)  # once: growing would hold two copies
        codes.codes.resize(0)
        scale, error = _scale(vectors), 0.0
        for start in range(0, len(vectors), _CHUNK):
            rounded, moved = _round(vectors[start : start + _CHUNK], scale, width)
            codes.add(rounded)
            error = max(error, moved)
        return cls(vectors, codes, IndexFacts(scale=scale, error=error))

    @classmethod
    def open(cls, path: Path, vectors: Floats, facts: IndexFacts) -> Self:
        try:
            return cls(vectors, faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC), facts)
        except RuntimeError as error:
            raise BadModel(f"cannot read {path}: {error}") from None

    def write(self, file: BinaryIO) -> None:
        faiss.write_index(self.codes, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]

    def nearest(self, query: Floats, k: int, without: Collection[int]) -> tuple[Longs, Floats]:
        """The rows and cosines of the k best for a unit query; ties go to the earlier row."""
        wanted = k + len(without)
        size = 96 + 4 * wanted
        if size * 16 < len(self.vectors):
            scale = _scale(query)
            rounded, moved = _round(query[None], scale, self.codes.d)
            (rough,), (rows,) = self.codes.search(rounded, size)
            rows, scores = self._rescore(query, rows, k, without)
            bound = moved + (1 + moved) * self.facts.error + _ROUNDING
            if rough[-1] / (scale * self.facts.scale) + bound < scores[-1]:
                return rows, scores
        return self._rescore(query, near_top(self.vectors @ query, wanted, _ROUNDING), k, without)

    def _rescore(
        self, query: Floats, rows: Longs, k: int, without: Collection[int]
    ) -> tuple[Longs, Floats]:
        return best(rows, cosines(self.vectors[rows], query), k, without)


def cosines(rows: Floats, query: Floats) -> Floats:
    """Unlike BLAS, this gives a row the same score wherever it stands, so equal rows tie."""
    return np.asarray(np.einsum("ij,j->i", rows, query).clip(-1, 1))


def near_top(scores: Floats, count: int, margin: float = 0.0) -> Longs:
    """The rows of the `count` best scores, and of any within `margin` of those."""
    place = max(len(scores) - count, 0)
    return np.flatnonzero(scores >= np.partition(scores, place)[place] - margin)


def best(rows: Longs, scores: Floats, k: int, without: Collection[int]) -> tuple[Longs, Floats]:
    order = np.lexsort((rows, -scores))[: k + len(without)]
    order = order[[row not in without for row in rows[order].tolist()]][:k]
    return rows[order], scores[order]


def _scale(values: Floats) -> float:
    return 127 / max(float(values.max()), -float(values.min()), 1e-30)


def _round(vectors: Floats, scale: float, width: int) -> tuple[Floats, float]:
    """Scaled to integers and padded; and the furthest that a vector moved, before scaling."""
    scaled = vectors * np.float32(scale)
    rounded = np.zeros((len(vectors), width), np.float32)
    scaled -= np.rint(scaled, out=rounded[:, : vectors.shape[1]])
    return rounded, float(np.einsum("ij,ij->i", scaled, scaled).max()) ** 0.5 / scale
