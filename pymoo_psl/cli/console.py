"""Messages, and the signals that end a command."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A process that a signal ends has this status plus the signal's number.
SIGNALLED = 128


class Ended(BaseException):
    """A signal, whose number is the argument. The problem's `except Exception` lets it through."""


def say(message: str) -> None:
    print("pymoo-psl:", " ".join(message.split()), file=sys.stderr)


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Let a scheduler's signal and a closed terminal end the run as Ctrl-C does."""
    from pymoo_psl.algorithm.interrupts import ENDING_SIGNALS

    def end(number: int, frame: object) -> None:
        if os.getpid() != own:  # a pool's worker, which has inherited this handler
            os._exit(SIGNALLED + number)
        raise Ended(number)

    own = os.getpid()
    fatal = [number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
