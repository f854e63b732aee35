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
    files = _files(data).items()
    return {name: partial(_write, value) for name, value in files if value is not None}


def _files(data: Embeddings) -> dict[str, Any]:
    vocabulary, contexts, pieces = data.vocabulary, data.contexts, data.pieces
    return {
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


def misfit(data: Embeddings) -> str | None:
    """The first file that does not fit the others. For a folder that came from elsewhere."""
    files, size, dim = _files(data), data.manifest.words, data.manifest.dim
    words, contexts, pieces = data.vocabulary.words, data.contexts, data.pieces
    layouts: dict[str, tuple[type, tuple[int, ...]]] = {
        "vectors.npy": (np.float32, (size, dim)),
        "norms.npy": (np.float32, (size,)),
        "counts.npy": (np.int64, (size,)),
        "rare.npy": (np.uint64, (2, np.size(data.vocabulary.rare) // 2)),
    }
    if contexts:
        count, tree = len(contexts.words or words), contexts.tree is not None
        layouts["contexts.npy"] = np.float32, (len(contexts.matrix) if tree else count, dim)
        layouts["context-bias.npy"] = layouts["context-prior.npy"] = np.float32, (count,)
        if tree:  # words that were left out still have their inner nodes
            layouts["context-tree.npy"] = np.int32, (count + len(contexts.matrix),)
    if pieces:
        layouts["piece-buckets.npy"] = np.int32, (np.size(pieces.buckets),)
        layouts["pieces.npy"] = np.float32, (np.size(pieces.buckets), dim)
    for name, layout in layouts.items():
        array = files[name]
        if array is None or (array.dtype, array.shape) != layout or not array.flags.c_contiguous:
            return name
        if array.dtype == np.float32 and not array.sum(dtype=float) < np.inf:
            return name
    if not words or not len(words) == len(set(words) - {""}) == size:
        return "words.bin"
    if not np.allclose(np.einsum("ij,ij->i", data.vectors, data.vectors), 1, atol=1e-3):
        return "vectors.npy"
    if contexts and contexts.tree is not None:
        parents, nodes = contexts.tree >> 1, len(contexts.matrix)
        if parents.max() >= nodes or (parents[-nodes:] >= np.arange(nodes)).any():
            return "context-tree.npy"
    return None
