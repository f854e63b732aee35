"""Stored corpora as word ids, which are kept beside their files for whoever reads them alike."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from w2vcore import TrainParams
from w2vcore.corpus import encoded
from w2vcore.corpus.encoded import EncodedCorpus
from w2vcore.corpus.inputs import Given
from w2vcore.corpus.preview import ENOUGH, Preview, preview_of
from w2vcore.embeddings.folder import sync
from w2vcore.errors import StorageFailed
from w2vcore.progress import Listener, ignore
from w2vcore.reading import ReadParams
from w2vcore.text import tokenizer
from worker.store import corpora
from worker.store.corpora import Corpus
from worker.store.database import Store


def of(
    store: Store,
    corpus: Corpus,
    params: TrainParams,
    max_unpacked: int,
    scratch: Path,
    listener: Listener = ignore,
    enough: int | None = None,
) -> EncodedCorpus:
    """Read as far as `enough` says, it is not kept."""
    files = corpora.files_of(store, corpus)
    listed = corpus.kind == "sentences"
    given = Given([], _sentences(files[0].path)) if listed else Given(files, (), max_unpacked)
    params = params.model_copy(update={"tokenizer": given.tokenizer(params)})
    reading = params.model_dump_json(include={*ReadParams.model_fields, "input", "tokenizer"})
    key = hashlib.sha256(f"{tokenizer.VERSION} {encoded.VERSION} {reading}".encode()).hexdigest()
    kept, fresh = store.corpus_folder(corpus.id) / f"ids-{key[:32]}", scratch / "encoded"
    if kept.exists():
        return EncodedCorpus.open(kept)
    fresh.mkdir()
    ids = given.encode(params, fresh, listener, enough)
    if enough is None:
        for path in fresh.iterdir():
            sync(path)
        with suppress(OSError):  # another process has just kept its own
            fresh.rename(kept)
            return EncodedCorpus.open(kept)
    return ids


def preview(
    store: Store, corpus: Corpus, params: TrainParams, max_unpacked: int, full: bool
) -> Preview:
    # In the corpus's folder, so that whatever a crash leaves goes when the corpus does.
    folder, enough = store.corpus_folder(corpus.id), None if full else ENOUGH
    try:
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
            return preview_of(of(store, corpus, params, max_unpacked, Path(scratch), enough=enough))
    except OSError as error:
        raise StorageFailed(f"cannot preview the corpus: {error.strerror}") from None


def _sentences(path: Path) -> Iterator[list[str]]:
    with path.open("rb") as lines:
        yield from map(json.loads, lines)
