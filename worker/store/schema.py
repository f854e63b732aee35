"""The tables as they are today. A change to them needs a migration too. Times are Unix seconds."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    String,
    Table,
)

metadata = MetaData()

corpora = Table(
    "corpora",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("files", JSON, nullable=False),
    Column("encoding", String),
    Column("bytes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("queue", String, nullable=False),
    Column("status", String, nullable=False, index=True),
    Column("name", String, nullable=False),
    Column("corpus", String),
    Column("parent", String, index=True),  # a job that is not run until this one has ended
    Column("request", JSON, nullable=False),
    Column("report", JSON, nullable=False),  # progress, then the result or the error
    Column("attempt", Integer, nullable=False),  # fences a worker's writes
    Column("lost", Integer, nullable=False),  # attempts that went silent
    Column("created_at", Double, nullable=False, index=True),
    Column("started_at", Double),
    Column("heard_at", Double),
    Column("ended_at", Double, index=True),
)

collections = Table(
    "collections",
    metadata,
    Column("name", String, primary_key=True),
    Column("id", String, nullable=False),  # a name can be used again
    Column("model", String, nullable=False),
    Column("weighting", String, nullable=False),
    Column("documents", BigInteger, nullable=False),
    Column("fields", JSON, nullable=False),
    Column("change", BigInteger, nullable=False),  # the last one's number
    Column("snapshot", String, nullable=False),  # a derived folder
    Column("snapshot_change", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
)

documents = Table(
    "documents",
    metadata,
    Column("collection", String, primary_key=True),
    Column("id", String, primary_key=True),
    Column("change", BigInteger, nullable=False),
    Column("text", String),  # null once it is deleted
    Column("metadata", JSON, nullable=False),
    Index("ix_documents_change", "collection", "change"),
)

benchmarks = Table(
    "benchmarks",
    metadata,
    Column("name", String, primary_key=True),
    Column("folder", String, nullable=False),  # a derived one
    Column("format", JSON, nullable=False),
    Column("files", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

findings = Table(
    "findings",
    metadata,
    Column("folder", String, primary_key=True),  # the version's
    Column("kind", String, primary_key=True),
    Column("key", String, primary_key=True),  # a hash of `asked`
    Column("asked", JSON, nullable=False),
    Column("result", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

gpu_workers = Table(
    "gpu_workers",
    metadata,
    Column("id", String, primary_key=True),
    Column("until", Double, nullable=False),
)

# A name's row outlives its versions, so that their numbers are never reused.
names = Table(
    "names",
    metadata,
    Column("name", String, primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("current", Integer),
    Column("chosen_at", Double, nullable=False),  # when the wish behind `current` was made
    Column("metadata", String),  # a derived folder
)

versions = Table(
    "versions",
    metadata,
    Column("name", String, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("folder", String, nullable=False),
    Column("job", String, nullable=False),
    Column("words", BigInteger, nullable=False),
    Column("dim", Integer, nullable=False),
    Column("approximate", String),  # a derived folder
    Column("recall", Double),
    Column("created_at", Double, nullable=False),
)

marks = Table(
    "marks",
    metadata,
    Column("name", String, primary_key=True),
    Column("word", String, primary_key=True),
    Column("synonym", String, primary_key=True),
    Column("accepted", Boolean, nullable=False),
)
