import os
import shutil

import pytest
from hypothesis import settings

import w2vcore
from tests.harness import as_text, serving, topics_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def text():
    return as_text(topics_corpus()) + "Café c++ null NaN\n" * 20 + "hapax\n"


@pytest.fixture(scope="session")
def model(text, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text(text, "utf-8")
    return w2vcore.train(path, threads=1, epochs=5)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One `w2v up` for the tests that need no other settings. Each uses its own model names."""
    folder = tmp_path_factory.mktemp("server")
    (folder / "root").mkdir()
    # A user's own `app` and `worker` must not shadow ours.
    for package in ("app", "worker"):
        (folder / f"{package}.py").write_text("raise SystemExit('shadowed')")
    with serving(folder, env={"W2V_CORPUS_ROOT": str(folder / "root")}) as server:
        yield server


@pytest.fixture
def redis_server():
    if path := shutil.which("redis-server"):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)("redis-server is not installed")
    return None
