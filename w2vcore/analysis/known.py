"""Lists of words, of which a model may lack some."""

from collections.abc import Iterable

from w2vcore.errors import InvalidParameter
from w2vcore.model import Model
from w2vcore.search.lookup import find_row


def rows_of(model: Model, words: Iterable[str], dropped: list[str], name: str = "") -> list[int]:
    """Each known word once. The others go into `dropped`. A list with a `name` needs one."""
    found = {word: find_row(model.data, word) for word in words}
    dropped[:] = dict.fromkeys([*dropped, *(word for word, row in found.items() if row is None)])
    rows = list(dict.fromkeys(row for row in found.values() if row is not None))
    if name and not rows:
        raise InvalidParameter(f"the model knows no word of {name}", dropped=dropped[:100])
    return rows
