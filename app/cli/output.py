"""The terminal. Words are users' text: never markup, and never control codes."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from w2vcore import Model
from w2vcore.errors import Conflict, StorageFailed

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def complain(kind: str, detail: str) -> None:
    err.print(f"{kind}: {printable(detail)}", style="red" if kind == "error" else "yellow")


def check_new(path: Path) -> None:
    if path.exists():
        raise Conflict(f"{path} already exists; choose a new name with --out")


def write_new(path: Path, data: bytes, quiet: bool = False) -> None:
    try:
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise StorageFailed(f"cannot write {path}: {error.strerror}") from None
    if not quiet:
        out.print(f"Wrote {printable(str(path))}")


def progress_bars(console: Console) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def training_note(epoch: int, loss: Sequence[float], speed: float | None, eta: float | None) -> str:
    parts = [
        f"epoch {epoch}" if epoch else "",
        f"loss {loss[-1]:.3f}" if loss else "",
        f"{speed / 1e6:.1f}M words/s" if speed else "",
        f"{eta:.0f} s left" if eta else "",
    ]
    return ", ".join(filter(None, parts))


def words_to_try(model: Model) -> tuple[str, list[str]]:
    """A word for neighbours and three for an analogy, from the model's own vocabulary."""
    # The very commonest words mean little on their own.
    start = min(len(model) // 10, 200)
    own = [word for word in model.words[start : start + 100] if word.isprintable()] or ["?"]
    classic = ["man", "king", "woman"]
    analogy = classic if all(word in model for word in classic) else (own * 3)[:3]
    return "dog" if "dog" in model else own[0], analogy


def show_commands(program: str, *commands: list[str]) -> None:
    for command in commands:
        out.print(f"  {program} {shlex.join(command)}", style="bold")
