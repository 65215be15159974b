"""Pressing Ctrl-C."""

import signal
import threading
from contextlib import contextmanager

import pytest


@contextmanager
def ctrl_c_after(wait):
    thread, is_over = threading.get_ident(), threading.Event()

    def press():
        wait()
        if not is_over.is_set():
            signal.pthread_kill(thread, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=press, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        is_over.set()
        signal.signal(signal.SIGINT, before)
