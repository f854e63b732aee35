"""The TensorBoard projector's TSV files, and the settings by which TensorBoard finds them."""

from functools import partial

from w2vcore.formats.selection import Files, Selection, holding
from w2vcore.formats.text import write_lines

_CONFIG = """\
embeddings {
  tensor_name: "words"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def files(chosen: Selection) -> Files:
    words, counts = chosen.without(r"[\t\n\r]"), chosen.data.vocabulary.counts.tolist()
    lines = (f"{word}\t{row + 1}\t{counts[row]}\n" for row, word in enumerate(words))
    return {
        "vectors.tsv": partial(write_lines, chosen, [""] * len(words), "\t"),
        "metadata.tsv": holding("word\trank\tcount\n" + "".join(lines)),
        "projector_config.pbtxt": holding(_CONFIG),
    }
