"""Claims jobs and sees each through: heartbeat, cancellation, publishing and clearing up."""

import json
import logging
import queue
import signal
import subprocess
import threading
import time
from contextlib import suppress
from typing import IO, Any

from w2vcore import Progress
from w2vcore.embeddings.folder import read_manifest
from w2vcore.errors import JobCrashed, W2VError
from worker import tether
from worker.jobs.spec import TrainSpec
from worker.settings import Settings
from worker.store import corpora, jobs, models
from worker.store.database import Store
from worker.store.jobs import Attempt, Job

log = logging.getLogger(__name__)

_BEAT_SECONDS = 0.2


class Runner:
    """Keeps the next job's process waiting, since its imports take longer than a small job."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._child = _start_child()
        self.stopping = threading.Event()

    def drain(self) -> None:
        """Run queued jobs, oldest first, until there is none."""
        while not self.stopping.is_set() and (job := jobs.claim(self._store)):
            if self._child.poll() is not None:
                self._child = _start_child()
            attempt = Attempt(job.id, job.attempt)
            try:
                self._run(job, attempt)
            except W2VError as error:
                jobs.fail(self._store, attempt, {"error": error.problem()})
            finally:
                # After any other error the job goes silent, and the sweeper takes it up.
                self.close()
                jobs.clear_up(self._store, attempt)
            log.info("job %s: %s", job.id, jobs.get(self._store, job.id).status)
            if not self.stopping.is_set():
                self._child = _start_child()

    def close(self) -> None:
        self._child.kill()
        self._child.wait()

    def _run(self, job: Job, attempt: Attempt) -> None:
        store, spec = self._store, self._spec(job, attempt)
        messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        talk = self._child.stdin, self._child.stdout, spec, messages
        threading.Thread(target=_converse, args=talk, daemon=True).start()
        report: dict[str, Any] = {}
        due = 0.0
        while not self.stopping.is_set():
            message: dict[str, Any] = {}
            with suppress(queue.Empty):
                message = messages.get(timeout=_BEAT_SECONDS)
            if "progress" in message:
                report |= _report(Progress(**message["progress"]))
            elif "done" in message:
                models.publish(store, job, read_manifest(spec.out), report)
                return
            elif message:
                error = message.get("error") or _crash(self._child.wait()).problem()
                jobs.fail(store, attempt, report | {"error": error})
                return
            if time.monotonic() >= due:
                if not jobs.heartbeat(store, attempt, report):
                    return
                due = time.monotonic() + _BEAT_SECONDS
        jobs.give_back(store, attempt)

    def _spec(self, job: Job, attempt: Attempt) -> TrainSpec:
        store = self._store
        corpus = corpora.get(store, job.corpus) if job.corpus else None
        return TrainSpec(
            files=corpora.files_of(store, corpus)
            if corpus
            else [corpora.file_under(self._settings.corpus_root, job.path or "")],
            kind=corpus.kind if corpus else "text",
            encoding=corpus.encoding if corpus else None,
            params=job.params,
            base=store.model_folder(models.resolve(store, job.base).folder) if job.base else None,
            # A file under the corpus root may change, so it is read anew each time.
            cache=store.corpus_folder(corpus.id) if corpus else None,
            scratch=store.scratch_folder(attempt.folder),
            out=store.model_folder(attempt.folder),
        )


def _start_child() -> "subprocess.Popen[bytes]":
    return tether.start("worker.child", stdout=subprocess.PIPE)


def _converse(
    stdin: IO[bytes], stdout: IO[bytes], spec: TrainSpec, messages: "queue.SimpleQueue[Any]"
) -> None:
    with suppress(BrokenPipeError, ValueError), stdin, stdout:
        stdin.write(spec.model_dump_json().encode() + b"\n")
        stdin.flush()
        for line in stdout:
            messages.put(json.loads(line))
    messages.put({"ended": True})


def _report(progress: Progress) -> dict[str, Any]:
    report = {"stage": progress.stage, "progress": progress.overall}
    if progress.stage != "training":
        return report
    fields = "epoch", "loss", "words_per_second", "eta_seconds"
    return report | {name: getattr(progress, name) for name in fields}


def _crash(status: int) -> JobCrashed:
    if status == -signal.SIGKILL:
        return JobCrashed(
            "the training process was killed, which usually means that memory ran out; raise"
            " min_count, lower dim, or give the worker more"
        )
    return JobCrashed(f"the training process ended with status {status}; see the worker's log")
