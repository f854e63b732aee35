"""`w2v train`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import w2vcore
from app.cli import flags, output
from app.cli.preview import show_preview
from w2vcore import Progress
from w2vcore.embeddings.folder import check_free
from w2vcore.errors import InvalidParameter


def train(
    corpus: Annotated[
        list[Path], typer.Argument(help="Files, folders or globs: text, tables or archives.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The model folder to write. It must be new or empty.")
    ] = None,
    base: Annotated[Path | None, typer.Option(help="A model folder to go on from.")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what the trainer would see, and stop.")
    ] = False,
    **given: Any,
) -> None:
    """Train a model, with no server."""
    if preview:
        show_preview(corpus, base, flags.gather(given))
        return
    if out is None:
        raise InvalidParameter("say where the model goes with --out DIR, or look with --preview")
    check_free(out)
    started = time.perf_counter()
    with output.progress_bars(output.err) as bars:
        bar = bars.add_task("reading", total=1, note="")

        def show(now: Progress) -> None:
            note = output.training_note(now.epoch, now.loss, now.words_per_second, now.eta_seconds)
            bars.update(bar, description=now.stage, completed=now.overall, note=note)

        model = w2vcore.train(corpus, base=base, progress=show, **flags.gather(given))
        show(Progress("saving", 0))
        model.save(out)
    manifest, used = model.manifest, model.manifest.params
    for warning in manifest.warnings:
        output.complain("warning", warning)
    if (held := manifest.holdout) and held.hit_rate is not None:
        output.out.print(
            f"Held out ({held.coverage:.0%} of {held.pairs:,} pairs covered): loss {held.loss:.2f};"
            f" hit rate at {held.k}, {held.hit_rate:.3f} by neighbours and"
            f" {held.predicted_hit_rate:.3f} by prediction. Popularity gives"
            f" {held.popular_loss:.2f} and {held.popular_hit_rate:.3f}"
        )
    chosen = [
        f"{name} {used[name]:g}" for name in ("min_count", "sample", "epochs") if name in used
    ]
    chosen += [f"loss {loss:.3f}" for loss in manifest.loss[-1:]]
    output.out.print(
        f"Saved {manifest.words:,} words from {manifest.corpus.tokens:,} tokens in"
        f" {time.perf_counter() - started:.1f} s ({', '.join(chosen)}). Try:"
    )
    word, three = output.words_to_try(model)
    output.show_commands("w2v", _command("neighbors", out, word), _command("analogy", out, *three))


def _command(name: str, folder: Path, *words: str) -> list[str]:
    arguments = [str(folder), *words]
    return [name, *["--"] * any(each.startswith("-") for each in arguments), *arguments]


flags.extend(train, flags.declare())
