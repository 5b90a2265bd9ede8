"""A progress bar on standard error, if that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm

_QUIET_SECONDS = 0.3  # a shorter job needs no bar, and is spared the import of tqdm


class _Bar:
    def __init__(self) -> None:
        self._started: float | None = None
        self._bar: Any = None
        self._stage: str | None = None

    def show(self, stage: str, done: int, total: int) -> None:
        self._started = self._started or time.monotonic()
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if stage != self._stage:
            self.close()
            layout = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
            self._bar = tqdm(desc=stage, initial=done, total=total, leave=False, bar_format=layout, miniters=1)
            self._stage = stage
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """Gives the `progress` argument of the API's verbs."""
    bar = _Bar()
    try:
        yield bar.show if sys.stderr and sys.stderr.isatty() else None
    finally:
        bar.close()
