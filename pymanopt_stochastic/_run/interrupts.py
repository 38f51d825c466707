"""Keeping Ctrl-C out of the middle of a step."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class DeferredInterrupt:
    """Inside a `with` block on this, Ctrl-C waits for its end. Elsewhere it acts at once."""

    def __init__(self) -> None:
        self._raised = self._waiting = False

    def __enter__(self) -> None:
        self._raised = True

    def __exit__(self, *_: object) -> None:
        self._raised = False
        if self._waiting:
            self._waiting = False
            raise KeyboardInterrupt

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Handle SIGINT, unless the program has a handler of its own or this is another thread."""
        ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if ours:
            signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle(self, *_: object) -> None:
        if not self._raised:
            raise KeyboardInterrupt
        self._waiting = True
