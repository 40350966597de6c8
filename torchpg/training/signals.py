"""Putting off a request to stop until there is a checkpoint."""

import signal
import threading
from typing import Any, Self


class HeldSignals:
    """Holds SIGINT, SIGTERM and a scheduler's SIGUSR2, and delivers them when the block ends.

    So whatever would have happened still does, only later: KeyboardInterrupt is raised, or
    submitit requeues the job. A second Ctrl-C does not wait, in case the environment hangs.
    """

    def __enter__(self) -> Self:
        self.received: list[int] = []
        self._handlers: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def _hold(self, number: int, frame: object) -> None:
        if number not in self.received:
            self.received.append(number)
        elif number == signal.SIGINT:
            raise KeyboardInterrupt

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        for number in self.received:
            signal.raise_signal(number)
