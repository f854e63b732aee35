from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from w2vcore import errors
from worker.settings import Settings
from worker.store import corpora, jobs, models, schema
from worker.store.database import Store
from worker.store.jobs import Attempt


@pytest.fixture
def store(tmp_path):
    return Store.open(Settings(data_dir=tmp_path / "data"))


@pytest.fixture
def start(store):
    def start(name="a", promote=True, corpus=None):
        jobs.submit(store, name, corpus, {"params": {}, "promote": promote})
        return jobs.claim(store)

    return start


@pytest.fixture
def finish(store, model):
    return lambda job: models.publish(store, job, model.manifest, {})


def test_the_migrations_make_the_declared_tables(store):
    with store.engine.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


def test_a_newer_data_folder_asks_for_an_upgrade(store):
    with store.engine.begin() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(errors.BadSetup, match="newer release"):
        Store.open(Settings(data_dir=store.root))


def test_each_job_is_claimed_once(store):
    submitted = [jobs.submit(store, "a", None, {"params": {}, "promote": True}) for _ in range(20)]
    with ThreadPoolExecutor(8) as pool:
        claimed = [job.id for job in pool.map(jobs.claim, [store] * 40) if job]
    assert sorted(claimed) == sorted(job.id for job in submitted)


def test_a_lapsed_attempt_cannot_write_or_publish(store, start, finish):
    first = start()
    assert jobs.recover(store, silence=60) == 0
    assert jobs.recover(store, silence=-1) == 1
    second = jobs.claim(store)
    assert not jobs.heartbeat(store, Attempt(first.id, first.attempt), {})
    assert (finish(first), finish(second), finish(second)) == (False, True, False)
    assert [version.model for version in models.everything(store)] == ["a@1"]


def test_a_cancelled_job_cannot_publish(store, start, finish):
    job = start()
    assert jobs.cancel(store, job.id).status == "cancelled"
    assert not finish(job)


def test_a_job_that_keeps_killing_its_worker_ends(store, start):
    job = start()
    for _ in range(3):
        jobs.recover(store, silence=-1)
        again = jobs.claim(store)
    assert again is None
    assert jobs.get(store, job.id).error["code"] == "job_crashed"


def test_a_late_job_undoes_no_newer_promotion_or_rollback(store, start, finish):
    slow, fast = start(), start()
    finish(fast), finish(slow)
    assert models.resolve(store, "a").job == fast.id
    late = start()
    models.promote(store, "a", 2)
    finish(late)
    assert models.resolve(store, "a").version == 2
    finish(start())
    assert models.resolve(store, "a").version == 4


def test_version_numbers_are_never_reused(store, start, finish):
    finish(start()), finish(start())
    with pytest.raises(errors.Conflict):
        models.remove(store, "a@2")
    models.remove(store, "a")
    finish(start())
    assert models.resolve(store, "a").model == "a@3"


def test_the_implied_model_is_default_or_the_only_one(store, start, finish):
    job = start("demo")
    with pytest.raises(errors.NoModel, match=job.id):
        models.resolve(store, None)
    finish(job)
    assert models.resolve(store, None).name == "demo"
    finish(start("shop"))
    finish(start("draft", promote=False))
    assert models.resolve(store, None).name == "shop"
    with pytest.raises(errors.NoModel, match="draft@1"):
        models.resolve(store, "draft")
    finish(start("blog"))
    with pytest.raises(errors.InvalidParameter, match="blog, shop"):
        models.resolve(store, None)
    finish(start("default"))
    assert models.resolve(store, None).name == "default"


def test_a_base_in_use_is_not_deleted(store, start, finish):
    finish(start())
    job = jobs.submit(store, "b", None, {"params": {}, "promote": True, "base": "a@1"})
    with pytest.raises(errors.Conflict, match=job.id):
        models.remove(store, "a")
    assert models.resolve(store, "a").version == 1


def test_a_corpus_in_use_is_not_deleted(store, start, finish):
    corpus = corpora.add(store, [("a.txt", [b"some text"])], None)
    job = start(corpus=corpus.id)
    with pytest.raises(errors.Conflict, match=job.id):
        corpora.remove(store, corpus.id)
    finish(job)
    corpora.remove(store, corpus.id)
    assert not list((store.root / "corpora").iterdir())
