"""The process that runs one job: its record comes in on stdin, and JSON lines go out on stdout.

Its memory goes back to the system when it ends.
"""

import json
import os
import sys
from importlib import import_module
from typing import Any

from w2vcore.errors import StorageFailed, TooLarge, W2VError
from worker import tether
from worker.jobs.work import Work
from worker.settings import Settings
from worker.store.database import Store
from worker.store.jobs import Job


def main(queue: str, data_dir: str) -> None:
    # Whatever a library prints goes to stderr, so that stdout has nothing but messages.
    messages = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def send(**message: Any) -> None:
        messages.write(json.dumps(message) + "\n")

    os.nice(5)  # queries come first
    settings = Settings.read(data_dir=data_dir)
    store = Store.connect(settings)
    if queue == "training":
        import_module("worker.jobs.train").warm_up()
    if not (line := sys.stdin.buffer.readline()):
        return
    tether.when_cut(lambda: os._exit(1))
    work = Work(settings, store, Job.model_validate_json(line), lambda now: send(report=now))
    try:
        work.scratch.mkdir()
        import_module(f"worker.jobs.{work.job.kind}").run(work)
    except W2VError as error:
        send(error=error.problem())
    except MemoryError:
        send(error=TooLarge("the worker ran out of memory; raise min_count or lower dim").problem())
    except OSError as error:
        send(error=StorageFailed(f"the worker cannot use its disk: {error.strerror}").problem())
    else:
        send(done=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
