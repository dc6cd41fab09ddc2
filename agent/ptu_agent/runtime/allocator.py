"""Keeps the C library from holding on to memory that the agent has finished with."""

import ctypes
import platform

_M_ARENA_MAX = -8  # from glibc's malloc.h


def use_one_heap() -> None:
    """Stop glibc from giving each thread a heap of its own. Call this before any thread starts.

    Each such heap stays as large as the largest reply that its thread has read, which adds about a tenth to the agent's
    peak memory. Python's threads take turns anyway, so sharing one heap costs no time.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
