"""Ctrl-C on the command line: the command unwinds once, without tracebacks, and leaves no child process."""

import atexit
import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CLEANUP_TIMEOUT_S = 5  # a repeated SIGINT within this time is ignored, so that it does not abort the rollback
_TERMINATION_TIMEOUT_S = 5  # for the JVM's shutdown hooks, which delete its temporary files
_REDELIVERY_DELAY_S = 0.05  # lets the main thread leave the finaliser that discarded a `KeyboardInterrupt`
_POLL_INTERVAL_S = 0.02

_interrupt_time_s: float | None = None  # by `time.monotonic`


def is_interrupted() -> bool:
    """Whether SIGINT has arrived. A library may have replaced its `KeyboardInterrupt` with another exception."""
    return _interrupt_time_s is not None


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """If the block is interrupted, print one line and exit with status 1."""
    _install_interrupt_handler()
    try:
        yield
    except KeyboardInterrupt:
        sys.exit("Stopped. The lake holds its last finished results.")


def _install_interrupt_handler() -> None:
    """Handle SIGINT for the rest of the process, unless it is ignored or a host application handles it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _handle_sigint)
        atexit.register(_stop_descendants_if_interrupted)  # registered first, so it runs last


def _handle_sigint(*_: object) -> None:
    global _interrupt_time_s
    is_repeat = _interrupt_time_s is not None and time.monotonic() - _interrupt_time_s < _CLEANUP_TIMEOUT_S
    has_command_ended = not threading.main_thread().is_alive()  # only the exit handlers are left
    if is_repeat or has_command_ended:
        return
    _interrupt_time_s = time.monotonic()
    # py4j logs a traceback for each call that is interrupted, and background threads fail when the JVM exits.
    logging.disable()
    threading.excepthook = lambda _: None
    sys.unraisablehook = _send_interrupt_again
    raise KeyboardInterrupt


def _send_interrupt_again(unraisable: sys.UnraisableHookArgs) -> None:
    """Send SIGINT again if `KeyboardInterrupt` was raised in a finaliser or a C callback, where Python discards it."""
    global _interrupt_time_s
    if unraisable.exc_type is KeyboardInterrupt:
        _interrupt_time_s = -math.inf
        threading.Timer(_REDELIVERY_DELAY_S, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()


def _stop_descendants_if_interrupted() -> None:
    """Send SIGTERM, and then SIGKILL. The JVM ignores SIGINT, and Spark's workers are in another process group."""
    if not is_interrupted():
        return
    import psutil

    def is_running(process: psutil.Process) -> bool:
        """`psutil.wait_procs` would wait for an orphaned zombie, which a container may never reap."""
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    descendants = psutil.Process().children(recursive=True)
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)
        deadline_s = time.monotonic() + _TERMINATION_TIMEOUT_S
        while any(map(is_running, descendants)) and time.monotonic() < deadline_s:
            time.sleep(_POLL_INTERVAL_S)
