"""Pickles for a worker process, with the code of any class that it could not import."""

import io
import marshal
from collections.abc import Callable
from functools import _lru_cache_wrapper, lru_cache
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops its file's name, which a traceback needs
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, _lru_cache_wrapper):  # and looks these up by name
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def packed(value: object) -> bytes:
    parcel = io.BytesIO()
    _Pickler(parcel).dump(value)
    return parcel.getvalue()


def _cached(function: Callable[..., object], options: dict[str, Any]) -> object:
    return lru_cache(**options)(function)
