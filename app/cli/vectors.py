"""`w2v import` and `w2v export`."""

import inspect
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import w2vcore
from app.cli import output
from app.cli.flags import extend
from app.cli.query import Folder
from w2vcore import Progress
from w2vcore.checked import Checked
from w2vcore.embeddings.folder import check_free
from w2vcore.formats.params import ExportParams, ImportParams


def import_vectors(
    file: Annotated[Path, typer.Argument(help="It may be compressed, or in a zip or tar archive.")],
    out: Annotated[Path, typer.Option(help="The model folder to write. It must be new or empty.")],
    **given: Any,
) -> None:
    """Make a model from a word2vec, GloVe or fastText file, or from an exported model."""
    check_free(out)
    started = time.perf_counter()
    with output.progress_bars(output.err) as bars:
        bar = bars.add_task("reading", total=1, note="")

        def show(now: Progress) -> None:
            bars.update(bar, description=now.stage, completed=now.fraction)

        model = w2vcore.import_vectors(file, progress=show, **given)
        show(Progress("saving", 1))
        model.save(out)
    manifest = model.manifest
    for warning in manifest.warnings:
        output.complain("warning", warning)
    assert manifest.source
    output.out.print(
        f"Imported {manifest.words:,} words at dim {manifest.dim} ({manifest.source.format}) in"
        f" {time.perf_counter() - started:.1f} s. Try:"
    )
    arguments = [str(out), output.words_to_try(model)[0]]
    dashes = ["--"] * any(each.startswith("-") for each in arguments)
    output.show_commands("w2v", ["neighbors", *dashes, *arguments])


def export(
    model: Folder,
    out: Annotated[Path, typer.Option(help="The new file, or folder. .gz or .zip packs it.")],
    marks: Annotated[
        list[Path] | None,
        typer.Option(help="Synonyms: a reviewed CSV. Repeat it, oldest first."),
    ] = None,
    **given: Any,
) -> None:
    """Write a model in another tool's format, or its synonyms."""
    for warning in w2vcore.load(model).export(out, marks=marks, **given):
        output.complain("warning", warning)
    output.out.print(f"Wrote {output.printable(str(out))}")


def _add_flags(command: Callable[..., None], params: type[Checked]) -> None:
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            annotation=field.annotation,
            default=typer.Option(
                ... if field.is_required() else field.default, help=field.description
            ),
        )
        for name, field in params.model_fields.items()
    ]
    extend(command, flags)


_add_flags(import_vectors, ImportParams)
_add_flags(export, ExportParams)
