"""Other tools' files, in and out. `table.py` lists the formats; each has a module."""

import os
from collections.abc import Iterable, Mapping

# Reviewed CSV files, oldest first; or pairs of words, with True for those accepted.
GivenMarks = (
    Mapping[tuple[str, str], bool] | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
)
