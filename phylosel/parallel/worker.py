"""A process of the local pool: pickled calls come in on standard input, and their outcomes leave on standard output."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from phylosel.parallel.tasks import attempt


def serve(log_level: int) -> None:
    # A terminal or a scheduler signals every process of a job. The parent decides, and no task is blamed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("phylosel").setLevel(log_level)
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    calls: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    with suppress(BrokenPipeError), open(os.dup(1), "wb") as outcomes:
        os.dup2(2, 1)  # or a stray print would garble them
        frozen = False
        while True:
            pickle.dump(attempt(calls.get()), outcomes, pickle.HIGHEST_PROTOCOL)
            outcomes.flush()
            if not frozen:  # spares each later collection a walk over all that the first task imported
                gc.freeze()
                frozen = True


def _listen(calls: SimpleQueue[Any]) -> None:
    """A thread of its own, so that the worker ends with its parent even in the middle of a task."""
    try:
        with open(0, "rb") as requests:
            while True:
                calls.put(pickle.load(requests))
    except EOFError, pickle.UnpicklingError:
        pass
    except Exception:
        logging.exception("A worker could not load its task.")
    finally:
        os._exit(1)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
