"""A text and its centroid. `documents.py` computes the one from the other, and needs numba."""

from collections.abc import Sequence
from typing import NamedTuple

from w2vcore.arrays import Floats, Mask
from w2vcore.errors import InvalidParameter
from w2vcore.search.queries import Neighbor

Text = str | Sequence[str]  # or its tokens


class Centroid(NamedTuple):
    vector: Floats | None  # None for a text with no known word
    tokens: int  # how many were used
    unknown: list[str]  # those skipped, each once
    neighbors: list[Neighbor]
    from_pieces: list[str]  # those that were built from their n-grams, each once


def check_known(known: Mask, name: str) -> None:
    """Raises for the first of the texts called `name` that has no vector."""
    if not known.all():
        index = int(known.argmin())
        detail = f"{name}[{index}] has no word that the model knows; leave it out"
        raise InvalidParameter(detail, param=name, index=index)
