"""Importing and exporting 400,000 × 300 vectors, against gensim. The files are made here."""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

import w2vcore
from benchmarks.common import header, row, timed
from tests.harness import W2V

WORDS, DIM = 400_000, 300


def call(setup: str, statement: str, scratch: Path) -> tuple[float, float]:
    """The seconds of one statement in a new process, and that process's peak megabytes."""
    clock = scratch / "seconds"
    script = (
        f"import time; {setup}; started = time.perf_counter(); kept = {statement};"
        f" open({str(clock)!r}, 'w').write(str(time.perf_counter() - started))"
    )
    megabytes = timed([sys.executable, "-c", script]).megabytes
    return float(clock.read_text()), megabytes


def race(
    label: str, scratch: Path, peer: tuple[str, str], ours: tuple[str, str], runs: int
) -> None:
    """gensim's best time against our median."""
    results: list[list[tuple[float, float]]] = [[], []]
    for side, repeats in ((0, runs), (1, 5)):
        for _ in range(repeats):
            (scratch / "out").unlink(missing_ok=True)
            results[side].append(call(*(peer, ours)[side], scratch))
    (slow, heavy), (fast, light) = min(results[0]), statistics.median_low(results[1])
    row(label, f"{slow:.2f} s", f"{fast:.2f} s", f"{slow / fast:.1f}", round(heavy), round(light))


def main() -> None:
    cases = ["binary", "text", "export"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        binary, text, model, out = (str(scratch / n) for n in ("v.bin", "v.vec", "model", "out"))
        rng, made = np.random.default_rng(0), KeyedVectors(DIM)
        vectors = rng.standard_normal((WORDS, DIM), np.float32) * np.float32(0.4)
        made.add_vectors([f"word{i}" for i in range(WORDS)], vectors)
        made.save_word2vec_format(binary, binary=True)
        w2vcore.import_vectors(binary).save(model)
        w2vcore.load(model).export(text, "word2vec-text", limit=None if "text" in only else 9)
        w2vcore.import_vectors(text, limit=9)  # so that the kernels are cached

        gensim, ours = "from gensim.models import KeyedVectors as K", "import w2vcore"
        load = f"K.load_word2vec_format({binary!r}, binary=True)"
        print(f"The matrix is {vectors.nbytes / 1e6:.0f} MB.")
        header("Call", "gensim", "w2v", "Ratio", "gensim's peak MB", "Our peak MB")
        for case, path, peer, runs in (
            ("binary", binary, load, 5),
            ("text", text, f"K.load_word2vec_format({text!r})", 1),
        ):
            if case in only:
                read = f"w2vcore.import_vectors({path!r})"
                race(f"Import {case}", scratch, (gensim, peer), (ours, read), runs)
                shutil.rmtree(scratch / "again", ignore_errors=True)
                whole = timed([W2V, "import", path, "--out", scratch / "again"])
                label = f"`w2v import` of {case}, from start to saved folder"
                row(label, "", f"{whole.seconds:.2f} s", "", "", round(whole.megabytes))
        if "export" in only:
            peer_side = f"{gensim}; m = {load}", f"m.save_word2vec_format({out!r})"
            opened = f"{ours}; m = w2vcore.load({model!r})"
            race(
                "Export text",
                scratch,
                peer_side,
                (opened, f"m.export({out!r}, 'word2vec-text')"),
                1,
            )


if __name__ == "__main__":
    main()
