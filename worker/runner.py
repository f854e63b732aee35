"""Claims jobs and sees each through: heartbeat, cancellation, failure and clearing up."""

import json
import logging
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from w2vcore.errors import JobCrashed
from worker import tether
from worker.store import jobs
from worker.store.database import Store
from worker.store.jobs import Job, Queue

log = logging.getLogger(__name__)

_BEAT_SECONDS = 0.2
_LOOK_SECONDS = 5  # between looks for jobs when no message comes


class Runner:
    """Keeps the next job's process waiting, since its imports take longer than a small job."""

    def __init__(self, store: Store, queues: Sequence[Queue]) -> None:
        self._store, self._queues = store, queues
        self._child = self._start_child()
        self.stopping, self._woken = threading.Event(), threading.Event()
        # Not Celery's: a task that outlasts its connection to Redis can leave the consumer deaf.
        self._thread = threading.Thread(target=self._work, name="runner")
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        """A running job goes back in the queue."""
        self.stopping.set()
        self.wake()
        self._thread.join()

    def _work(self) -> None:
        while not self.stopping.is_set():
            self._woken.clear()
            try:
                self._drain()
            except Exception:
                log.exception("cannot run the queued jobs")
            if not self.stopping.is_set():
                self._woken.wait(_LOOK_SECONDS)
        self._end_child()

    def _drain(self) -> None:
        """Run queued jobs, oldest first, until there is none."""
        while not self.stopping.is_set() and (job := jobs.claim(self._store, self._queues)):
            if self._child.poll() is not None:
                self._child = self._start_child()
            try:
                self._run(job)
            finally:
                # After an error here the job goes silent, and the sweeper takes it up.
                self._end_child()
                jobs.clear_up(self._store, job.held)
            log.info("job %s: %s", job.id, jobs.get(self._store, job.id).status)
            if not self.stopping.is_set():
                self._child = self._start_child()

    def _end_child(self) -> None:
        self._child.kill()
        self._child.wait()

    def _start_child(self) -> "subprocess.Popen[bytes]":
        arguments = self._queues[0], str(self._store.root)
        return tether.start("worker.child", *arguments, stdout=subprocess.PIPE)

    def _run(self, job: Job) -> None:
        messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        talk = self._child.stdin, self._child.stdout, job, messages
        threading.Thread(target=_converse, args=talk, daemon=True).start()
        report: dict[str, Any] = {}
        due = 0.0
        while not self.stopping.is_set():
            message: dict[str, Any] = {}
            with suppress(queue.Empty):
                message = messages.get(timeout=_BEAT_SECONDS)
            if "report" in message:
                report = message["report"]
            elif "done" in message:
                return
            elif message:
                error = message.get("error") or _crash(self._child.wait()).problem()
                jobs.fail(self._store, job.held, report | {"error": error})
                return
            if time.monotonic() >= due:
                if not jobs.heartbeat(self._store, job.held, report):
                    if jobs.get(self._store, job.id).status == "succeeded":
                        with suppress(subprocess.TimeoutExpired):  # it removes what it replaced
                            self._child.wait(30)
                    return
                due = time.monotonic() + _BEAT_SECONDS
        jobs.give_back(self._store, job.held)


def _converse(
    stdin: IO[bytes], stdout: IO[bytes], job: Job, messages: "queue.SimpleQueue[Any]"
) -> None:
    with suppress(BrokenPipeError, ValueError), stdin, stdout:
        stdin.write(job.model_dump_json().encode() + b"\n")
        stdin.flush()
        for line in stdout:
            messages.put(json.loads(line))
    messages.put({"ended": True})


def _crash(status: int) -> JobCrashed:
    if status == -signal.SIGKILL:
        return JobCrashed(
            "the job's process was killed, which usually means that memory ran out; raise"
            " min_count, lower dim, or give the worker more"
        )
    return JobCrashed(f"the job's process ended with status {status}; see the worker's log")
