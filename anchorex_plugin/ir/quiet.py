"""Calling a library without its warnings, from any number of threads."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from weakref import WeakKeyDictionary

import numpy as np

from anchorex_plugin.ir.source import Source


class _Callers:
    """`catch_warnings` swaps a global, so threads that overlap restore each other's filters, in libraries' code too.

    Here the first caller to come saves the filters, and the last to leave restores them.
    """

    def __init__(self) -> None:
        self.count, self.saved, self.lock = 0, ExitStack(), threading.Lock()
        self.turns: WeakKeyDictionary[Source, threading.RLock] = WeakKeyDictionary()

    def __enter__(self) -> None:
        with self.lock:
            self.count += 1
            if self.count == 1:
                self.saved.enter_context(warnings.catch_warnings(action="ignore"))

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.count -= 1
            if self.count == 0:
                self.saved.close()


def _forget_other_threads() -> None:
    global _callers
    _callers.saved.close()
    _callers = _Callers()


_callers = _Callers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


@contextmanager
def quietly(source: Source | None = None) -> Iterator[None]:
    """No warnings and no floating-point errors inside. Threads that call the same `source` take turns."""
    turn = nullcontext() if source is None else _callers.turns.setdefault(source, threading.RLock())
    with turn, _callers, np.errstate(all="ignore"):
        yield
