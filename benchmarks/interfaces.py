"""What a user waits for: the first answer after `POST /train`, and queries by each interface."""

import time
from typing import Any

import numpy as np

import w2vcore
from benchmarks.common import Data, header, keyed, median, row, setup, timed
from tests.harness import W2V, Server, serving, until


def first_answer(server: Server, text: bytes) -> float:
    started = time.perf_counter()
    job = server.post("/train?wait=true", files={"file": text}).json()
    server.get("/neighbors", params={"word": "war", "model": job["model"]}).raise_for_status()
    return time.perf_counter() - started


def waiting(data: Data, server: Server) -> None:
    small = data.text.read_bytes()[:1_000_000].rpartition(b"\n")[0]
    header("From `POST /train` to the first answer", "Seconds (worst of 3)")
    first_answer(server, small)
    for label, text, pause in (
        ("1 MB, idle worker", small, 3),
        ("1 MB, straight after another job", small, 0),
        ("123 MB", data.text.read_bytes(), 3),
    ):
        times = []
        for _ in range(3):
            time.sleep(pause)
            times.append(first_answer(server, text))
        row(label, f"{max(times):.2f}")


def querying(data: Data, server: Server, dim: int) -> None:
    job = server.post(f"/train?wait=true&dim={dim}", files={"file": data.text.read_bytes()}).json()
    folder = server.data / "models" / server.get(f"/models/{job['model']}").json()["folder"]
    until(lambda: all(each["ended_at"] for each in server.get("/jobs").json()["jobs"]))  # its index
    time.sleep(3)  # the worker is starting its next process
    model = w2vcore.load(folder)
    peer = keyed(model)
    words = np.random.default_rng(0).choice(model.words, 300).tolist()
    sentences = [line for line in data.first(50_000) if len(line) > 20][:300]

    def post(path: str, **body: Any) -> None:
        server.post(path, json=body).raise_for_status()

    header(f"{len(model):,} words, `dim` {dim}: ms", "gensim", "Python", "HTTP")
    for label, arguments, *calls in (
        (
            "Neighbours",
            words,
            peer.most_similar,
            model.neighbors,
            lambda word: server.get("/neighbors", params={"word": word}).raise_for_status(),
        ),
        (
            "Analogy, 3CosAdd",
            words,
            lambda word: peer.most_similar(["king", word], ["man"]),
            lambda word: model.analogy("man", "king", word),
            lambda word: post("/analogy", a="man", b="king", c=word),
        ),
        (
            "Analogy, 3CosMul",
            words[:50],
            lambda word: peer.most_similar_cosmul(["king", word], ["man"]),
            lambda word: model.analogy("man", "king", word, method="mul"),
            lambda word: post("/analogy", a="man", b="king", c=word, method="mul"),
        ),
        (
            "A paragraph's nearest words",
            sentences,
            lambda line: peer.most_similar(peer.get_mean_vector(line)),
            lambda line: model.centroid(" ".join(line)),
            lambda line: post("/documents/centroid", texts=[" ".join(line)]),
        ),
    ):
        row(label, *(f"{1000 * median(call, arguments):.2f}" for call in calls))
    command = median(lambda word: timed([W2V, "neighbors", folder, word]), words[:5])
    print(f"\n`w2v neighbors`, the whole process: {command:.2f} s")


def main() -> None:
    with setup(__doc__) as (data, _), serving(data.scratch) as server:
        waiting(data, server)
        for dim in (100, 300):
            querying(data, server, dim)


if __name__ == "__main__":
    main()
