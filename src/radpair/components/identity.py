"""The hash of a plug-in's code: its class, and all of the user's own that the class refers to.

It is taken from what was loaded and not from files, so a class from a notebook has one too, and the rest of a
script may change.
"""

import dis
import io
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import torch
from pydantic import BaseModel

from radpair.core.blame import is_library_file
from radpair.core.hashing import hash_bytes


def read_code(plugin: type) -> tuple[str, list[ModuleType]]:
    """The hash, and the modules that went into it."""
    seen: list[Any] = []
    digest = _Hasher(plugin.__module__.partition(".")[0], seen).hash(plugin)
    return digest, [sys.modules[name] for name in dict.fromkeys(map(_module_of, seen)) if name in sys.modules]


def is_users(module: object) -> bool:
    """As opposed to a library's."""
    about = getattr(module, "__dict__", {})
    places = [about["__file__"]] if about.get("__file__") else list(about.get("__path__", ()))
    return any(Path(place).exists() and not is_library_file(Path(place)) for place in places)


def _module_of(code: Any) -> str:
    return code.__name__ if isinstance(code, ModuleType) else str(code.__module__)


class _Hasher(pickle.Pickler):
    """Pickle walks any value. This swaps each piece of code for a description, and never loads anything."""

    def __init__(self, package: str, seen: list[object]) -> None:
        self._bytes = io.BytesIO()
        super().__init__(self._bytes, protocol=5)
        self.fast = True  # or else the bytes would tell which equal values are one object
        self._package, self._seen = package, seen

    def hash(self, value: object) -> str:
        inner = _Hasher(self._package, self._seen)
        try:
            inner.dump(value)
        except TypeError, ValueError, pickle.PicklingError, RecursionError:  # a lock or an open file
            return re.sub(r" at 0x\w+", "", repr(value))
        return hash_bytes(inner._bytes.getvalue())

    def persistent_id(self, value: Any) -> object:
        match value:
            case set() | frozenset():
                return sorted(map(self.hash, value))
            case MappingProxyType():
                return [dict(value)]
            case torch.Tensor():
                return [value.shape, value.detach().cpu().double().numpy().tobytes()]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case ModuleType() | type() | FunctionType():
                return self._describe(value)
        return [value.__wrapped__] if hasattr(value, "__wrapped__") else None  # as a cached function has

    def _describe(self, code: Any) -> object:
        if not self._is_own(_module_of(code)) or any(code is other for other in self._seen):
            return code.__name__
        self._seen.append(code)
        if isinstance(code, FunctionType):
            parts = _parts_of_function(code)
        else:
            parts = {name: part for name, part in vars(code).items() if _matters(code, name, part)}
            parts["bases"] = getattr(code, "__bases__", ())
            if isinstance(code, type) and issubclass(code, BaseModel):
                parts["defaults"] = {name: field.default for name, field in code.model_fields.items()}
        return [(name, self.hash(part)) for name, part in parts.items()]

    def _is_own(self, module: str) -> bool:
        return module.partition(".")[0] in (self._package, "__main__") or is_users(sys.modules.get(module))


def _matters(owner: object, name: str, part: object) -> bool:
    if isinstance(part, FunctionType):
        return not name.startswith("__annotate")
    if isinstance(owner, type) and issubclass(owner, BaseModel):  # most of it is pydantic's own
        return isinstance(part, property | classmethod | staticmethod)
    return not name.startswith(("__", "_abc_"))


def _parts_of_function(function: FunctionType) -> dict[str, object]:
    parts: dict[str, object] = {"code": (function.__code__, function.__defaults__, function.__kwdefaults__)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is empty
            parts[f"outer {name}"] = cell.cell_contents
    steps = [step for step in _instructions(function.__code__) if step.opname != "EXTENDED_ARG"]
    for number, step in enumerate(steps):
        if step.opname in {"LOAD_GLOBAL", "LOAD_NAME"} and step.argval in function.__globals__:
            parts[f"global {step.argval}"] = function.__globals__[step.argval]
        elif step.opname == "IMPORT_NAME":
            with suppress(Exception):  # its run will tell
                level, names = (earlier.argval for earlier in steps[number - 2 : number])
                parts[f"import {number}"] = __import__(step.argval, function.__globals__, None, names, level)
    return parts


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
