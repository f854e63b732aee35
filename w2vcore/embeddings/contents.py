"""Which file of a model folder holds what."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from w2vcore.embeddings.data import Contexts, Embeddings, Pieces
from w2vcore.embeddings.manifest import Manifest
from w2vcore.text.phrases import Phrases
from w2vcore.text.vocabulary import Vocabulary

Writer = Callable[[BinaryIO], object]


def writers(data: Embeddings) -> dict[str, Writer]:
    vocabulary, contexts, pieces = data.vocabulary, data.contexts, data.pieces
    files: dict[str, Any] = {
        "vectors.npy": data.vectors,
        "norms.npy": data.norms,
        "words.bin": vocabulary.words,
        "counts.npy": vocabulary.counts,
        "rare.npy": vocabulary.rare,
        "contexts.npy": contexts and contexts.matrix,
        "context-bias.npy": contexts and contexts.bias,
        "context-prior.npy": contexts and contexts.prior,
        "context-tree.npy": contexts and contexts.tree,
        "context-words.bin": contexts and contexts.words,
        "pieces.npy": pieces and pieces.matrix,
        "piece-buckets.npy": pieces and pieces.buckets,
        "phrases.json": data.phrases,
    }
    return {name: partial(_write, value) for name, value in files.items() if value is not None}


def _write(value: Any, file: BinaryIO) -> None:
    if isinstance(value, np.ndarray):
        np.save(file, value)
    else:
        file.write(value.to_json() if isinstance(value, Phrases) else "\0".join(value).encode())


def read(folder: Path, manifest: Manifest) -> Embeddings:
    def get(name: str) -> Any:
        if name not in manifest.files:
            return None
        if name.endswith(".npy"):
            return np.asarray(np.load(folder / name, mmap_mode="r"))
        data = (folder / name).read_bytes()
        return (
            Phrases.from_json(data) if name == "phrases.json" else tuple(data.decode().split("\0"))
        )

    contexts = pieces = None
    if "contexts.npy" in manifest.files:
        parts = "bias.npy", "prior.npy", "tree.npy", "words.bin"
        contexts = Contexts(get("contexts.npy"), *(get(f"context-{part}") for part in parts))
    if "pieces.npy" in manifest.files:
        pieces = Pieces(get("piece-buckets.npy"), get("pieces.npy"))
    vocabulary = Vocabulary(get("words.bin"), get("counts.npy"), get("rare.npy"))
    vectors, norms = get("vectors.npy"), get("norms.npy")
    return Embeddings(manifest, vocabulary, vectors, norms, contexts, pieces, get("phrases.json"))
