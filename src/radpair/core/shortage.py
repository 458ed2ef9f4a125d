"""Recognises a lack of disk or memory, in whichever library's error it comes."""

import errno
import os

_FULL = (errno.ENOSPC, errno.EDQUOT)


def is_disk_full(error: BaseException) -> bool:
    """safetensors has only the system's words for it."""
    return getattr(error, "errno", None) in _FULL or any(os.strerror(n) in str(error) for n in _FULL)


def is_out_of_memory(error: BaseException) -> bool:
    """torch has an error of its own for a GPU, and only words for a CPU."""
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in words)
    )
