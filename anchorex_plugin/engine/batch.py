"""Running searches through joblib, with a progress bar and without losing the finished ones."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from tqdm import tqdm

from anchorex_plugin.engine.questions import Q, Questions
from anchorex_plugin.ir.errors import InputError

Answer = TypeVar("Answer")
Result = TypeVar("Result")

_CHUNKS_PER_WORKER = 16
_SECONDS_BEFORE_BAR = 2.0


def answer(
    questions: Questions[Q],
    solve: Callable[[Any, Q], Answer],
    phrase: Callable[[Questions[Q], Mapping[int, Answer]], Result],
    keep: Callable[[Result], None],
    n_jobs: int | None,
    progress: bool | str,
) -> Result:
    """Search and phrase the answers. After Ctrl-C or an error, `keep` gets the rows that were finished."""
    batch, searches = Batch(solve), questions.searches
    try:
        batch.run(questions.distinct, np.bincount(searches), n_jobs, progress)
    except BaseException as error:
        if len(finished := np.flatnonzero(np.isin(searches, list(batch.answers)))):
            keep(phrase(questions.take(finished), batch.answers))
            error.add_note(f"The {len(finished)} finished rows are kept in `explainer.interrupted`.")
        raise
    return phrase(questions, batch.answers)


class Batch(Generic[Q, Answer]):
    """Threads report each answer as they find it. A worker in another process gets a blank batch and reports chunks."""

    def __init__(self, solve: Callable[[Any, Q], Answer]) -> None:
        self.solve = solve
        self.answers: dict[int, Answer] = {}
        """By `Question.search`."""
        self._cancelled, self._lock = False, threading.Lock()
        self._progress: bool | str = False
        self._bar: Any = None

    def __reduce__(self) -> Any:
        return Batch, (self.solve,)

    def run(self, questions: Sequence[Q], n_rows: np.ndarray, n_jobs: int | None, progress: bool | str) -> None:
        """`n_rows` counts the rows that wait for each search."""
        if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
            raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
        if not (progress is None or isinstance(progress, Integral | np.bool_) or str(progress) == "auto"):
            raise InputError(f"progress must be True, False or 'auto', not {progress!r}.")
        searches = {question.search: question for question in questions if question.stable}
        self._n_rows, self._total = n_rows, int(n_rows[list(searches)].sum())
        self._progress = len(searches) > (progress == "auto") and progress
        # Left to joblib, preferring threads would drop the `n_jobs` of a `parallel_config`.
        n_workers, jobs = effective_n_jobs(n_jobs), {}  # type: ignore[var-annotated]
        for question in searches.values():
            jobs.setdefault(question.prepared, []).append(question)
        try:
            if n_workers == 1:
                for job in jobs.values():
                    self._work(job)
                return
            size = -(-len(searches) // (n_workers * _CHUNKS_PER_WORKER))
            chunks = [job[i : i + size] for job in jobs.values() for i in range(0, len(job), size)]
            streams = get_active_backend(prefer="threads")[0].supports_return_generator
            pool = Parallel(
                n_workers, prefer="threads", return_as="generator_unordered" if streams else "list", batch_size=1
            )
            for answers in pool(delayed(self._work)(chunk) for chunk in chunks):
                self._record(answers)
        finally:
            with self._lock:
                self._cancelled = True
                if self._bar is not None:
                    self._bar.close()

    def _work(self, questions: list[Q]) -> dict[int, Answer]:
        answers = {}
        with questions[0].prepared.searcher() as searcher:
            self._record({})
            searcher.cancel_when(lambda: self._cancelled)
            for question in questions:
                answer = self.solve(searcher, question)
                if self._cancelled:
                    break
                answers[question.search] = answer
                self._record({question.search: answer})
            searcher.cancel_when(bool)
        return answers

    def _record(self, answers: dict[int, Answer]) -> None:
        """The bar starts with the first report, so that compiling the kernels does not count against its rate."""
        with self._lock:
            if self._cancelled:
                return
            n_new = sum(int(self._n_rows[i]) for i in answers if i not in self.answers) if self._progress else 0
            self.answers.update(answers)
            if self._bar is not None:
                self._bar.update(n_new)
            elif self._progress:
                delay = _SECONDS_BEFORE_BAR * (self._progress == "auto")
                self._bar = tqdm(total=self._total, initial=n_new, unit="row", delay=delay, leave=False)
