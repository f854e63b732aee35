"""Words in CSV files that we write, which a spreadsheet may open."""

import re

_FORMULA = re.compile(r"(?![-+]\d+$)[-=+@'\t\r＝＋－＠]")


def as_cell(word: str) -> str:
    """With an apostrophe before what would be run as a formula, and before an apostrophe."""
    return f"'{word}" if _FORMULA.match(word) else word
