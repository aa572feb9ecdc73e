"""Running one search per row, through joblib, with a progress bar and without losing finished rows."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from anchorex_plugin.engine.stage import Stage
from anchorex_plugin.ir.errors import InputError
from anchorex_plugin.search.searcher import Searcher
from anchorex_plugin.search.task import Task

Answer = TypeVar("Answer")
Job = tuple[Stage, dict[int, Task]]
"""Tasks on one stage, by the position of their row."""

_CHUNKS_PER_WORKER = 16
_SECONDS_BEFORE_BAR = 2.0


class Batch(Generic[Answer]):
    """Threads report each row as they finish it. A worker in another process gets a blank batch, and reports chunks."""

    def __init__(self, solve: Callable[[Searcher, Task], Answer]) -> None:
        self.solve = solve
        self.answers: dict[int, Answer] = {}
        self._cancelled = False
        self._bar: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> Any:
        return Batch, (self.solve,)

    def run(self, jobs: Sequence[Job], n_jobs: int | None, progress: bool | str) -> None:
        if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
            raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
        if not (progress is None or isinstance(progress, Integral | np.bool_) or str(progress) == "auto"):
            raise InputError(f"progress must be True, False or 'auto', not {progress!r}.")
        total, n_workers = sum(len(tasks) for _, tasks in jobs), effective_n_jobs(n_jobs)
        if progress and total > (progress == "auto"):
            self._bar = tqdm(total=total, unit="row", delay=_SECONDS_BEFORE_BAR * (progress == "auto"), leave=False)
        try:
            if n_workers == 1:
                for stage, tasks in jobs:
                    self._work(stage, list(tasks.items()))
                return
            size = -(-total // (n_workers * _CHUNKS_PER_WORKER)) or 1
            listed = [(stage, list(tasks.items())) for stage, tasks in jobs]
            chunks = [(stage, tasks[i : i + size]) for stage, tasks in listed for i in range(0, len(tasks), size)]
            pool = Parallel(n_jobs, prefer="threads", return_as="generator_unordered", batch_size=1)
            for answers in pool(delayed(self._work)(*chunk) for chunk in chunks):
                self._record(answers)
        finally:
            self._cancelled = True
            if self._bar is not None:
                self._bar.close()

    def _work(self, stage: Stage, tasks: list[tuple[int, Task]]) -> dict[int, Answer]:
        answers = {}
        with stage.searcher() as searcher:
            searcher.line.cancelled = lambda: self._cancelled
            for position, task in tasks:
                answer = self.solve(searcher, task)
                if self._cancelled:
                    break
                answers[position] = answer
                self._record({position: answer})
            searcher.line.cancelled = bool
        return answers

    def _record(self, answers: dict[int, Answer]) -> None:
        with self._lock:
            before = len(self.answers)
            self.answers.update(answers)
            if self._bar is not None:
                self._bar.update(len(self.answers) - before)
