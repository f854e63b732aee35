"""Commands that look into a model folder."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import w2vcore
from app.cli import output
from app.cli.query import AsJson, Count, Folder
from app.cli.results import show
from w2vcore import analysis
from w2vcore.embeddings.folder import check_free
from w2vcore.errors import InvalidParameter
from w2vcore.params import AnalogyMethod

_LISTS = "A file with a word and one or more of its {} on each line."
Synonyms = Annotated[Path | None, typer.Option(help=_LISTS.format("synonyms"))]
Antonyms = Annotated[Path | None, typer.Option(help=_LISTS.format("antonyms"))]
End = Annotated[list[str], typer.Option(help="A word at this end; repeat the flag for more.")]


def weat(
    model: Folder,
    test: Annotated[Path, typer.Argument(help="JSON with targ1, targ2, attr1 and attr2.")],
    seed: int = 1,
    as_json: AsJson = False,
) -> None:
    """The Word Embedding Association Test."""
    show(analysis.weat(w2vcore.load(model), **analysis.read_weat(test) | {"seed": seed}), as_json)


def axis(
    model: Folder, words: list[str], positive: End, negative: End, as_json: AsJson = False
) -> None:
    """Place words on an axis, such as --positive she --negative he."""
    show(
        analysis.axis(w2vcore.load(model), words=words, positive=positive, negative=negative),
        as_json,
    )


def probe(
    model: Folder,
    a: str,
    b: str,
    c: str,
    k: Count = 5,
    method: AnalogyMethod = "add",
    as_json: AsJson = False,
) -> None:
    """A is to B as C is to what: with those three allowed as answers, and without."""
    show(analysis.probe(w2vcore.load(model), a=a, b=b, c=c, k=k, method=method), as_json)


def opposites(
    model: Folder, synonyms: Synonyms = None, antonyms: Antonyms = None, as_json: AsJson = False
) -> None:
    """Show where antonyms sit closer than synonyms."""
    show(analysis.opposites(w2vcore.load(model), **_pairs(synonyms, antonyms)), as_json)


def retrofit(
    model: Folder,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    synonyms: Synonyms = None,
    antonyms: Antonyms = None,
    strength: Annotated[float, typer.Option(help="The lists' pull against the old vectors.")] = 1,
) -> None:
    """Pull synonyms together and push antonyms apart, as a new model."""
    check_free(out)
    old, pairs = w2vcore.load(model), _pairs(synonyms, antonyms)
    (new := analysis.retrofit(old, strength=strength, **pairs)).save(out)
    for warning in new.manifest.warnings:
        output.complain("warning", warning)
    before, after = (analysis.opposites(each, **pairs).inverted for each in (old, new))
    output.out.print(
        f"Saved. Words nearer to an antonym than to any synonym: {before:,}, now {after:,}"
    )


def plot(
    model: Folder,
    words: Annotated[list[str] | None, typer.Argument(help="Unset: 60 frequent ones.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new .svg or .png file. Unset: print the points.")
    ] = None,
    method: Literal["pca", "tsne", "loss"] = "pca",
    neighbors: Annotated[int, typer.Option(help="Add this many of each word's nearest.")] = 0,
    arrows: Annotated[bool, typer.Option("--arrows", help="Join the words two by two.")] = False,
    seed: int = 1,
    as_json: AsJson = False,
) -> None:
    """Words in two dimensions, or the loss curve."""
    words = words or []
    if arrows and (len(words) % 2 or not words):
        raise InvalidParameter("--arrows needs words in pairs: man king woman queen")
    if out:
        output.check_new(out)
    pairs = list(zip(words[::2], words[1::2], strict=False)) if arrows else []
    asked = {
        "method": method,
        "words": words,
        "arrows": pairs,
        "neighbors": neighbors,
        "seed": seed,
    }
    found = analysis.plot(w2vcore.load(model), **asked)
    if out:
        output.write_new(out, analysis.draw(found, out.suffix[1:].lower()), quiet=as_json)  # type: ignore[arg-type]
    show(
        found if as_json or not out else found.model_copy(update={"points": [], "arrows": []}),
        as_json,
    )


def movement(
    model: Folder,
    to: Annotated[Path, typer.Argument(help="The other model folder.")],
    twin: Annotated[
        Path | None, typer.Option(help="MODEL, trained again with another seed.")
    ] = None,
    k: Count = 20,
    min_count: Annotated[
        int, typer.Option(help="Only words that both corpora had this often.")
    ] = 20,
    aligned: Annotated[
        Path | None, typer.Option(help="Save TO here, turned to match MODEL.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Align two models, and list the words that moved most."""
    first, second = w2vcore.load(model), w2vcore.load(to)
    found = analysis.movement(
        first, second, w2vcore.load(twin) if twin else None, k=k, min_count=min_count
    )
    if aligned:
        analysis.align(second, first).save(aligned)
    show(found, as_json)


def clusters(
    model: Folder,
    clusters: int = 100,
    limit: Annotated[int, typer.Option(help="Only the most frequent words.")] = 50_000,
    words: Annotated[int, typer.Option("--show", help="The most words to list for each.")] = 10,
    seed: int = 1,
    as_json: AsJson = False,
) -> None:
    """Cluster the words by k-means."""
    show(
        analysis.clusters(
            w2vcore.load(model), clusters=clusters, limit=limit, show=words, seed=seed
        ),
        as_json,
    )


def _pairs(synonyms: Path | None, antonyms: Path | None) -> dict[str, list[tuple[str, str]]]:
    files = {"synonyms": synonyms, "antonyms": antonyms}
    return {name: analysis.read_pairs(path) for name, path in files.items() if path}
