"""What kernels ask of Python: the clock, Ctrl-C, more memory, and checkers that are not compiled.

Kernels count their *work* in units of roughly a nanosecond. Budgets are set in work, so results do not depend on
the machine; every `_WORK_PER_POLL` they call back, and the clock can only stop them.
"""

import ctypes
import time
from collections.abc import Callable, Iterator
from typing import Any

from anchorex_plugin.native.jit import FAULT, Entry, kernel, small_kernel
from anchorex_plugin.native.memory import State, call_address

_WORK_PER_POLL = 1_000_000
FIRST_SIZE = 1024
"""For a vector that kernels enlarge."""
POLL, ENLARGE, CHECK, SETTLE = 1, 2, 3, 4


class Host(State):
    work: int
    next_poll: int
    stopped: int
    callback: int
    request: int
    """What a kernel wants. Python resets it to 0 once it has answered."""
    address_wanted: int
    size_wanted: int
    answer: int


class Runtime:
    """Python's end. It runs entry points and serves their requests, on one thread at a time."""

    def __init__(self) -> None:
        self.host = Host()
        self.deadline = float("inf")
        self.cancelled: Callable[[], bool] = bool
        self.growable: list[State] = []
        self.handlers: dict[int, Callable[[], Any]] = {POLL: self.expired, ENLARGE: self._enlarge}
        self._error: BaseException | None = None
        # A pending Ctrl-C is raised as soon as Python code resumes, which only a generator can do inside a `try`.
        server = self._serve()
        next(server)
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(server.send)  # type: ignore[attr-defined]
        self.host.callback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def expired(self) -> bool:
        return time.perf_counter() >= self.deadline or self.cancelled()

    def run(self, entry: Entry, state: State) -> int:
        self.host.stopped = self.expired()
        result = entry(state)
        if result == FAULT:
            error, self._error = self._error, None
            raise error or RuntimeError("A kernel of the anchorex search failed. Please report this.")
        return result

    def _serve(self) -> Iterator[None]:
        while True:
            try:
                while True:
                    yield
                    self.host.answer = int(self.handlers[self.host.request]())
                    self.host.request = 0
            except GeneratorExit:
                raise
            except BaseException as error:
                self._error = error

    def _enlarge(self) -> bool:
        return any(state.enlarge(self.host.address_wanted, self.host.size_wanted) for state in self.growable)


@kernel
def ask_python(host: Host, request: int) -> int:
    host.request = request
    call_address(host.callback, 0)
    if host.request != 0:
        raise RuntimeError("Python has the cause")
    return host.answer


@small_kernel
def spend(host: Host, work: int) -> None:
    host.work += work
    if host.work >= host.next_poll:
        host.next_poll = host.work + _WORK_PER_POLL
        host.stopped = ask_python(host, POLL)


@kernel
def reserve(host: Host, address: int, length: int, size: int) -> None:
    """Make a vector hold `size` elements. It may move, so read it from its state again."""
    if length < size:
        host.address_wanted, host.size_wanted = address, size
        if not ask_python(host, ENLARGE):
            raise RuntimeError("Python has the cause")
