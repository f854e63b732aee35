"""Child processes that cannot outlive their parent, even one that is killed."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any


def start(module: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Run one of our modules. Closing its stdin, as this process's death does, tells it to end."""
    return subprocess.Popen(
        # -P, or an `app` or `worker` folder of the user's own would shadow ours.
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C goes to the parent alone, which ends things in order
        **options,
    )


def when_cut(action: Callable[[], object]) -> None:
    """In the child: call `action` once stdin has closed."""

    def watch() -> None:
        while os.read(0, 4096):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()
