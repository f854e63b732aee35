"""Queries on a model folder."""

from pathlib import Path
from typing import Annotated, Any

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
Listed = Annotated[list[str] | None, typer.Option(help="A word; repeat the flag for more.")]
MinCount = Annotated[int | None, typer.Option(help="Only words that the corpus had this often.")]
Where = Annotated[str | None, typer.Option(help='Conditions as JSON: {"in_stock": true}.')]
Metadata = Annotated[Path | None, typer.Option(help="A CSV or Parquet file, keyed by word.")]
IdColumn = Annotated[str | None, typer.Option(help="Its column of words. Unset: the first.")]


def neighbors(
    model: Folder,
    word: str,
    k: Count = 10,
    include: Listed = None,
    exclude: Listed = None,
    min_count: MinCount = None,
    metadata: Metadata = None,
    id_column: IdColumn = None,
    where: Where = None,
    field: Annotated[list[str] | None, typer.Option(help="Metadata to show; * for all.")] = None,
    as_json: AsJson = False,
) -> None:
    """The words nearest to a word."""
    only = given(include=include, exclude=exclude, min_count=min_count, where=where, fields=field)
    query = queries.NeighborsQuery.parse({"word": word, "k": k} | only)
    answer = open_folder(model, metadata, id_column).neighbors(query)
    _show(answer, as_json, _table(answer.neighbors))


def rank(model: Folder, word: str, other: str, as_json: AsJson = False) -> None:
    """The place of OTHER among the neighbours of WORD."""
    answer = open_folder(model).rank(queries.RankQuery.parse({"word": word, "other": other}))
    _show(answer, as_json, str(answer.rank))


def odd_one_out(model: Folder, words: list[str], as_json: AsJson = False) -> None:
    """Each word's cosine with the mean of the others, the odd one first."""
    answer = open_folder(model).odd_one_out(queries.OddQuery.parse({"words": words}))
    _show(answer, as_json, _table(answer.scores))


def vocabulary(
    model: Folder, prefix: Term = None, limit: int = 100, offset: int = 0, as_json: AsJson = False
) -> None:
    """The words, or those that start with PREFIX, most frequent first."""
    query = queries.VocabularyQuery.parse(given(prefix=prefix, limit=limit, offset=offset))
    answer, table = open_folder(model).vocabulary(query), Table("word", "count", box=None)
    for entry in answer.words:
        table.add_row(printable(entry.word), str(entry.count))
    _show(answer, as_json, table)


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
    answer = open_folder(model).analogy(
        queries.AnalogyQuery.parse(words | {"k": k, "method": method})
    )
    _show(answer, as_json, _table(answer.neighbors))


def similarity(model: Folder, a: str, b: str, as_json: AsJson = False) -> None:
    """The cosine of two words."""
    answer = open_folder(model).similarity(queries.SimilarityQuery.parse({"a": a, "b": b}))
    _show(answer, as_json, f"{answer.similarity:.4f}")


def contexts(
    model: Folder, word: str, k: Count = 10, by: By = "probability", as_json: AsJson = False
) -> None:
    """What the model expects around a word."""
    answer = open_folder(model).contexts(
        queries.ContextsQuery.parse({"word": word, "k": k, "by": by})
    )
    _show(answer, as_json, _table(answer.contexts))


def blank(
    model: Folder, text: str, k: Count = 10, by: By = "probability", as_json: AsJson = False
) -> None:
    """The words that the model expects where the text has ___."""
    answer = open_folder(model).blank(queries.BlankQuery.parse({"text": text, "k": k, "by": by}))
    _show(answer, as_json, _table(answer.words))


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def open_folder(folder: Path, metadata: Path | None = None, id_column: str | None = None) -> Served:
    model = w2vcore.load(folder)
    return Served(str(folder), model.with_metadata(metadata, id=id_column) if metadata else model)


def _table(found: list[queries.Scored]) -> Table:
    names = found[0].fields or () if found else ()
    table = Table(Column("word", overflow="fold"), "score", *map(printable, names), box=None)
    for each in found:
        cells = ("" if value is None else str(value) for value in (each.fields or {}).values())
        table.add_row(printable(each.word), f"{each.score:.4f}", *map(printable, cells))
    return table


def _show(answer: BaseModel, as_json: bool, plain: Table | str) -> None:
    if as_json:
        print(answer.model_dump_json())
    else:
        for word in getattr(answer, "unknown", None) or ():
            complain("note", f"{word!r} is not in the vocabulary")
        for word in getattr(answer, "from_pieces", ()):
            complain("note", f"{word!r} is not in the vocabulary, and was built from subwords")
        out.print(plain, soft_wrap=False)
