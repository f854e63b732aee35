"""What a worker tells a training process."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from w2vcore.corpus.files import TextFile


class TrainSpec(BaseModel):
    files: list[TextFile]
    kind: Literal["text", "sentences"]  # sentences are JSON arrays, one on each line
    encoding: str | None  # the corpus's own, which `params` can override
    params: dict[str, Any]
    base: Path | None
    cache: Path | None  # where the encoded corpus may be kept for later jobs
    scratch: Path
    out: Path
