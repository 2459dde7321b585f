"""Ranges and the capture window, which reach the library that `bbprof run` has put into this process."""

from __future__ import annotations

import ctypes
from contextlib import ContextDecorator
from pathlib import Path

_PROCESS = ctypes.PyDLL(None)
_PUSH = getattr(_PROCESS, "bbprof_range_push_v1", None)
_POP = getattr(_PROCESS, "bbprof_range_pop_v1", None)
_START = getattr(_PROCESS, "bbprof_capture_start_v1", None)
_STOP = getattr(_PROCESS, "bbprof_capture_stop_v1", None)


class range(ContextDecorator):
    """Names the launches that this thread makes inside it: a context manager, or a decorator.

    Ranges nest. Outside `bbprof run` they do nothing.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if _PUSH is not None:
            _PUSH(self._name.encode(errors="replace"))

    def __exit__(self, *exception: object) -> None:
        if _POP is not None:
            _POP()


class capture(ContextDecorator):
    """Has only the launches inside it recorded, on all threads: a context manager, or a decorator.

    It can be entered many times. Outside `bbprof run` it does nothing.
    """

    def __enter__(self) -> None:
        if _START is not None:
            _START()

    def __exit__(self, *exception: object) -> None:
        if _STOP is not None:
            _STOP()


def include_folder() -> Path:
    """The folder of `bbprof.h`, which has the same calls for C and C++."""
    return Path(__file__).with_name("include")
