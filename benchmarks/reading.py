"""Raw text to ids, and the memory of a whole training as the text grows tenfold."""

import statistics
from pathlib import Path

from benchmarks.common import Data, header, row, setup, train_ours
from w2vcore.corpus.encoded import encode
from w2vcore.corpus.files import TextFile
from w2vcore.corpus.sources import Files


def speed(data: Data, label: str, path: Path) -> None:
    runs = [
        encode(Files([TextFile(path, path.name)]), "words", data.scratch).summary.seconds
        for _ in range(5)
    ]
    megabytes = path.stat().st_size / 1e6
    row(label, f"{megabytes:.0f}", f"{megabytes / statistics.median(runs):.0f}")


def main() -> None:
    with setup(__doc__) as (data, _):
        text, other = data.text.read_bytes(), data.scratch / "other.txt"
        header("Text", "MB", "MB a second")
        speed(data, "Wikipedia", data.text)
        other.write_bytes(text.replace(b"\n", b" "))
        speed(data, "Wikipedia on one line", other)
        for language, code in (("German", "de"), ("Hindi", "hi")):
            sample = (data.source / f"languages/{code}_pud.txt").read_bytes()
            other.write_bytes(sample * (100_000_000 // len(sample)))
            speed(data, f"{language}, 1,000 sentences repeated", other)

        header("Training, one epoch", "Words", "Two matrices, MB", "Peak MB")
        other.write_bytes(text * 10)
        for label, path, params in (
            ("Wikipedia", data.text, {}),
            ("Wikipedia, `dim` 300", data.text, {"dim": 300}),
            ("Ten times over, `min_count` 50", other, {"min_count": 50}),
            ("Ten times over", other, {}),
        ):
            run, model = train_ours(path, data.scratch / "ours", epochs=1, **params)
            matrices = 2 * model.vectors.nbytes / 1e6
            row(label, f"{len(model):,}", f"{matrices:.0f}", f"{run.megabytes:.0f}")


if __name__ == "__main__":
    main()
