"""Queries on a model folder."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel
from rich.table import Column, Table

import w2vcore
from app.answers import Served
from app.cli.output import complain, out, printable
from app.schemas import queries
from w2vcore.params import AnalogyMethod, Ranking

Folder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
Count = Annotated[int, typer.Option("--k", "-k", help="How many words to show.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print what the API would answer.")]
By = Annotated[Ranking, typer.Option(help="lift is the probability over that by chance.")]
Term = Annotated[str | None, typer.Argument()]


def neighbors(model: Folder, word: str, k: Count = 10, as_json: AsJson = False) -> None:
    """The words nearest to a word."""
    answer = _open(model).neighbors(queries.NeighborsQuery.parse({"word": word, "k": k}))
    _show(answer, as_json, _table(answer.neighbors))


def analogy(
    model: Folder,
    a: Term = None,
    b: Term = None,
    c: Term = None,
    positive: Annotated[list[str] | None, typer.Option(help="A word to be near.")] = None,
    negative: Annotated[list[str] | None, typer.Option(help="A word to be far from.")] = None,
    k: Count = 10,
    method: Annotated[AnalogyMethod, typer.Option(help="3CosAdd or 3CosMul.")] = "add",
    as_json: AsJson = False,
) -> None:
    """A is to B as C is to what? Or repeat --positive and --negative."""
    words = {"a": a, "b": b, "c": c, "positive": positive or [], "negative": negative or []}
    answer = _open(model).analogy(queries.AnalogyQuery.parse(words | {"k": k, "method": method}))
    _show(answer, as_json, _table(answer.neighbors))


def similarity(model: Folder, a: str, b: str, as_json: AsJson = False) -> None:
    """The cosine of two words."""
    answer = _open(model).similarity(queries.SimilarityQuery.parse({"a": a, "b": b}))
    _show(answer, as_json, f"{answer.similarity:.4f}")


def contexts(
    model: Folder, word: str, k: Count = 10, by: By = "probability", as_json: AsJson = False
) -> None:
    """What the model expects around a word."""
    answer = _open(model).contexts(queries.ContextsQuery.parse({"word": word, "k": k, "by": by}))
    _show(answer, as_json, _table(answer.contexts))


def blank(
    model: Folder, text: str, k: Count = 10, by: By = "probability", as_json: AsJson = False
) -> None:
    """The words that the model expects where the text has ___."""
    answer = _open(model).blank(queries.BlankQuery.parse({"text": text, "k": k, "by": by}))
    _show(answer, as_json, _table(answer.words))


def _open(folder: Path) -> Served:
    return Served(str(folder), w2vcore.load(folder))


def _table(found: list[queries.Scored]) -> Table:
    table = Table(Column("word", overflow="fold"), "score", box=None)
    for word, score in ((each.word, each.score) for each in found):
        table.add_row(printable(word), f"{score:.4f}")
    return table


def _show(answer: BaseModel, as_json: bool, plain: Table | str) -> None:
    if as_json:
        print(answer.model_dump_json())
    else:
        for word in getattr(answer, "from_pieces", ()):
            complain("note", f"{word!r} is not in the vocabulary, and was built from subwords")
        out.print(plain, soft_wrap=False)
