"""`w2v evaluate`, `w2v sweep` and `w2v report`, which all take benchmark files."""

import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

import w2vcore
from app.cli import flags, output
from app.cli.query import AsJson, Folder
from app.cli.results import show_table
from w2vcore import analysis
from w2vcore.errors import InvalidParameter
from w2vcore.evaluation import Benchmark, compare
from w2vcore.evaluation.params import Kind
from w2vcore.params import AnalogyMethod
from w2vcore.search.params import as_json as parse_json

_FILES = {
    "relatedness": "Two words and a score on each line.",
    "analogies": "Google's questions; or a file, folder or zip of BATS.",
    "categories": "A table with the columns category and word.",
    "preference": "Head, dependent and plausibility on each line.",
    "sentiment": "A label and a text on each line, or a table.",
    "entities": "CoNLL columns.",
}
_OPTIONS = {
    "sentiment_test": (Path, "Its test set. Unset: a fifth of the file."),
    "entities_test": (Path, "Likewise."),
    "text_column": (str, "Of a table: the texts or words."),
    "label_column": (str, "Of a table: the labels or scores."),
    "benchmark_encoding": (str, "Unset: detected."),
}


def evaluate(
    model: Folder,
    against: Annotated[
        list[Path] | None, typer.Option(help="A model to score on the same items.")
    ] = None,
    method: Annotated[AnalogyMethod, typer.Option(help="3CosAdd or 3CosMul.")] = "add",
    limit: Annotated[int, typer.Option(help="Only the most frequent words count.")] = 300_000,
    case_sensitive: bool = False,
    seed: int = 1,
    backend: Literal["auto", "cpu", "cuda"] = "auto",
    sections: Annotated[
        bool, typer.Option("--sections", help="Show analogies by section.")
    ] = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Score a model on benchmark files. Repeat a flag for several."""
    if not (benchmarks := _benchmarks(given)):
        raise InvalidParameter("name a benchmark file, as with --analogies or --relatedness")
    folders = [model, *(against or ())]
    params: dict[str, Any] = {"method": method, "limit": limit, "case_sensitive": case_sensitive}
    scores = compare(
        list(map(w2vcore.load, folders)), benchmarks, seed=seed, backend=backend, **params
    )
    results = [
        {"model": str(folder)} | score.model_dump(mode="json")
        for together in zip(*scores, strict=True)
        for folder, score in zip(folders, together, strict=True)
    ]
    if as_json:
        print(json.dumps({"results": results}))
        return
    rows = []
    for result in results:
        for warning in result["warnings"]:
            output.complain("warning", warning)
        names = *["model"] * bool(against), "metric", "score", "interval", "baseline", "coverage"
        rows.append({"file": Path(result["file"]).name} | {name: result[name] for name in names})
        rows += [
            {"file": f"  {each.pop('name')}"} | each for each in result["sections"] if sections
        ]
    show_table(rows)


def sweep(
    corpus: Annotated[list[Path], typer.Argument(help="Files, folders or globs.")],
    grid: Annotated[str, typer.Option(help='As JSON: {"dim": [50, 100], "window": [2, 5]}.')],
    out: Annotated[Path, typer.Option(help="A new folder, for a numbered model folder each.")],
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Train a model for each point of a grid, and rank them."""
    try:
        points = dict(parse_json(grid))
    except (TypeError, ValueError):
        raise InvalidParameter('write --grid as JSON: {"dim": [50, 100]}') from None
    with output.progress_bars(output.err) as bars:
        bar = bars.add_task("reading", total=1, note="")

        def show(now: w2vcore.Progress) -> None:
            bars.update(bar, description=now.stage, completed=now.overall)

        table = w2vcore.sweep(
            corpus, points, out, _benchmarks(given), progress=show, **flags.gather(given)
        )
    if as_json:
        print(json.dumps({"table": [entry.model_dump(mode="json") for entry in table]}))
        return
    for warning in dict.fromkeys(w for entry in table for s in entry.scores for w in s.warnings):
        output.complain("warning", warning)
    show_table(
        {"rank": entry.rank, "model": entry.model, **entry.params, "seconds": entry.seconds}
        | {
            f"{Path(s.file).name} ({s.metric}; covers {s.coverage:.0%})": s.score
            for s in entry.scores
        }
        | {"error": entry.error}
        for entry in table
    )


def report(
    model: Folder,
    out: Annotated[Path | None, typer.Option(help="A new file. Unset: MODEL.html.")] = None,
    word: Annotated[
        list[str] | None, typer.Option(help="A word to show with its neighbours.")
    ] = None,
    **given: Any,
) -> None:
    """Write one HTML page with the parameters, corpus, loss, scores and pictures."""
    opened, name = w2vcore.load(model), model.resolve().name
    output.check_new(out := out or Path(f"{name}.html"))
    (scores,) = compare([opened], _benchmarks(given))
    output.write_new(out, analysis.report(opened, name, scores, word or ()).encode())


def _benchmarks(given: dict[str, Any]) -> list[Benchmark]:
    found = []
    for kind in get_args(Kind):
        files, test = given[kind] or [], given.get(f"{kind}_test")
        if test and len(files) != 1:
            raise InvalidParameter(f"--{kind}-test goes with exactly one --{kind}")
        own = {"kind": kind, "test": test, "encoding": given["benchmark_encoding"]}
        if kind not in ("analogies", "entities"):
            own |= {"column": given["text_column"], "label": given["label_column"]}
        found += [Benchmark.parse(own | {"file": file}) for file in files]
    return found


def _take_benchmarks(command: Callable[..., None], *more: Iterable[inspect.Parameter]) -> None:
    options: dict[str, Any] = {kind: (list[Path], text) for kind, text in _FILES.items()} | _OPTIONS
    added = [
        flags.optional(name, kind, text, "Benchmarks") for name, (kind, text) in options.items()
    ]
    flags.extend(command, added, *more)


_take_benchmarks(evaluate)
_take_benchmarks(report)
_take_benchmarks(sweep, flags.declare())
