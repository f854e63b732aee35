"""The vectors in a byte for each value, with what it takes to bound the error of that.

Vectors share much of their direction, so only the rest is rounded. With v = c + r and q = c + s
for the centre c, and r̂ and ŝ rounded,

    q·v = q·c + c·r + s·r        s·r ≤ ŝ·r̂ + ‖ŝ‖ ‖r - r̂‖ + ‖s - ŝ‖ ‖r‖
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np

from w2vcore.arrays import Bytes, Floats, aligned, row_norms

BLOCK = 64  # rows
SCALE, OFFSET, ERROR, LENGTH = range(4)

_CHUNK = 8 * BLOCK


FILES = "codes.npy", "code-terms.npy", "code-center.npy"


class Codes(NamedTuple):
    bytes: Bytes  # (blocks, dim / 4, BLOCK, 4): r̂ / scale + 128, as the scan reads them
    terms: Floats  # (blocks, 4, BLOCK): each row's scale, c·r, ‖r - r̂‖ and ‖r‖
    center: Floats

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        (size, dim), blocks = vectors.shape, -(-len(vectors) // BLOCK)
        center = vectors[:: size // 4096 + 1].mean(axis=0)  # any centre is correct
        codes = cls(
            aligned((blocks, -(-dim // 4), BLOCK, 4), np.uint8),
            aligned((blocks, 4, BLOCK), np.float32),
            center,
        )
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda start: codes._fill(vectors, start), range(0, size, _CHUNK)))
        return codes

    def _fill(self, vectors: Floats, start: int) -> None:
        part, blocks = (
            vectors[start : start + _CHUNK],
            slice(start // BLOCK, (start + _CHUNK) // BLOCK),
        )
        rest = np.zeros((-(-len(part) // BLOCK) * BLOCK, 4 * self.bytes.shape[1]), np.float32)
        np.subtract(part, self.center, out=rest[: len(part), : part.shape[1]])
        offset, length = (
            np.einsum("ij,j->i", rest[:, : part.shape[1]], self.center),
            row_norms(rest),
        )
        scale = np.maximum(np.abs(rest).max(axis=1), 1e-30) / 127
        rest /= scale[:, None]
        rounded = np.rint(rest)
        rest -= rounded
        terms = np.stack([scale, offset, row_norms(rest) * scale, length])
        self.terms[blocks] = terms.reshape(4, -1, BLOCK).swapaxes(0, 1)
        fours = (rounded.astype(np.int8).view(np.uint8) ^ 128).view(np.uint32)
        target = self.bytes[blocks].view(np.uint32)[..., 0]
        target[:] = fours.reshape(-1, BLOCK, fours.shape[1]).swapaxes(1, 2)
