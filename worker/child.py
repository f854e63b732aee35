"""The process that runs one job: a spec comes in on stdin, and JSON lines go out on stdout.

It never touches the database, and its memory goes back to the system when it ends.
"""

import json
import os
import sys
from dataclasses import asdict
from typing import Any

from w2vcore.errors import StorageFailed, TooLarge, W2VError
from worker import tether
from worker.jobs import train
from worker.jobs.spec import TrainSpec


def main() -> None:
    # Whatever a library prints goes to stderr, so that stdout has nothing but messages.
    messages = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def send(**message: Any) -> None:
        messages.write(json.dumps(message) + "\n")

    os.nice(5)  # queries come first
    train.warm_up()
    if not (line := sys.stdin.buffer.readline()):
        return
    tether.when_cut(lambda: os._exit(1))
    try:
        train.run(TrainSpec.model_validate_json(line), lambda now: send(progress=asdict(now)))
    except W2VError as error:
        send(error=error.problem())
    except MemoryError:
        send(error=TooLarge("the worker ran out of memory; raise min_count or lower dim").problem())
    except OSError as error:
        send(error=StorageFailed(f"the worker cannot use its disk: {error.strerror}").problem())
    else:
        send(done=True)


if __name__ == "__main__":
    main()
