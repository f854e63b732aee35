"""`w2v table`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli import output
from app.cli.query import (
    Count,
    Folder,
    IdColumn,
    Listed,
    Metadata,
    MinCount,
    Where,
    given,
    open_folder,
)
from w2vcore import Progress
from w2vcore.search.params import TableParams

_HELP = {name: field.description for name, field in TableParams.model_fields.items()}


def table(
    model: Folder,
    out: Annotated[Path, typer.Option(help="A new file, ending in .csv or .parquet.")],
    k: Count = 10,
    include: Listed = None,
    exclude: Listed = None,
    min_count: MinCount = None,
    metadata: Metadata = None,
    id_column: IdColumn = None,
    where: Where = None,
    only: Annotated[str | None, typer.Option(help=f"{_HELP['only']} A filter, as JSON.")] = None,
    exact: Annotated[bool, typer.Option("--exact/--approximate")] = True,
    backend: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help=_HELP["backend"])
    ] = "auto",
) -> None:
    """Write every word's neighbours: word, rank, neighbor, score."""
    params = given(include=include, exclude=exclude, min_count=min_count, where=where, only=only)
    opened = open_folder(model, metadata, id_column).model
    with output.progress_bars(output.err) as bars:
        bar = bars.add_task("searching", total=1, note="")

        def show(now: Progress) -> None:
            bars.update(bar, completed=now.overall)

        written = opened.write_neighbors(
            out, progress=show, k=k, exact=exact, backend=backend, **params
        )
    for warning in written.warnings:
        output.complain("warning", warning)
    recall = f", at a recall of {written.recall:.3f}" if written.recall else ""
    output.out.print(f"Wrote {written.lines:,} lines for {written.words:,} words{recall}")
