"""How phylosel behaves as a process: its environment, its messages and the ways in which it ends."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
lazy import logging

import click

from phylosel.errors import OptionError, PhyloselError

INTERRUPTED = 130
CLOSED_PIPE = 141  # what a shell reports for any program whose reader has left
_UNWINDING_SECONDS = 0.5


@contextmanager
def console_process() -> Iterator[None]:
    """Settings for a process of our own, which a library must not make for its caller."""
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(700_000)  # imports make many objects and no garbage
    _watch_for_interrupt()
    try:
        yield
    except SystemExit as end:
        # Taking the interpreter apart would cost a tenth of a small run, so leave once all that matters is done.
        atexit._run_exitfuncs()
        with suppress(OSError, ValueError, AttributeError):  # a stream may be closed or absent
            sys.stdout.flush()
            sys.stderr.flush()
            if isinstance(end.code, int):
                os._exit(end.code)
        raise


def _watch_for_interrupt() -> None:
    """Python cannot raise KeyboardInterrupt inside a kernel, and would wait for busy threads on its way out.

    So a thread hears of the signal too, gives the program a moment to tidy up, and then ends it.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def watch() -> None:
        while signal.SIGINT not in os.read(reader, 64):
            pass
        time.sleep(_UNWINDING_SECONDS)
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, name="interrupt", daemon=True).start()


class _Failure(click.ClickException):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(printable(message))
        self.exit_code = status  # type: ignore[misc]


@contextmanager
def reported_errors() -> Iterator[None]:
    """Turn what is not a bug into one message and an exit status."""
    try:
        yield
    except PhyloselError as error:
        raise _Failure(str(error), 2 if isinstance(error, OptionError) else 1) from None
    except MemoryError:
        raise _Failure("Out of memory. Try fewer --threads; `phylosel check` estimates what a run needs.") from None
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except BrokenPipeError:
        sys.stdout = sys.stderr = io.StringIO()  # or Python would report the pipe when it flushes at exit
        raise SystemExit(CLOSED_PIPE) from None
    except OSError as error:  # such as a full disk behind standard output
        sys.stdout = io.StringIO()
        raise _Failure(str(error)) from None


@contextmanager
def shown_notices() -> Iterator[None]:
    """Show the library's INFO records, such as the first run's notice that it is compiling."""
    logger, handler = logging.getLogger("phylosel"), logging.StreamHandler()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def printable(text: str) -> str:
    """Control characters in a user's names are spelled out, so that they cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)
