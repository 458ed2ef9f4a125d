"""Reads third-party weight files without executing their code: safetensors, and torch's two formats.

Since torch 1.6, `torch.save` writes a zip archive, which `torch.load(weights_only=True)` reads safely.
That mode rejects the earlier format, in which Mask R-CNN and many BERTs are published, so it is parsed here.
"""

import pickle
import re
from collections import OrderedDict
from io import BufferedReader
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.serialization import MAGIC_NUMBER

from radpair.core.errors import first_line

_ZIP_SIGNATURE = b"PK\x03\x04"
# Keys under which training scripts nest a state dict, in timm's order of preference.
_STATE_DICT_KEYS = ("state_dict_ema", "model_ema", "state_dict", "model")
_STORAGE_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def load_weights(path: Path) -> dict[str, Tensor]:
    """Return the contiguous CPU tensors in `path`, by name. Entries that are not tensors are dropped.

    Raises `ValueError` with the file name and the cause. The caller adds the model and its setting.
    """
    try:
        contents = load_file(path) if path.suffix == ".safetensors" else _load_torch_file(path)
    except Exception as error:  # a corrupt file raises many exception types
        # torch's own message advises weights_only=False, so only the name is taken from it.
        if match := re.search(r"GLOBAL (\S+)", str(error)):
            raise ValueError(
                f"{path.name} references the Python object {match[1]}, and radpair never executes a "
                "checkpoint's code. Use a file that holds only tensors"
            ) from error
        raise ValueError(f"{path.name} cannot be read ({first_line(error)}). Download it again") from error
    entries = contents if isinstance(contents, dict) else {}
    entries = next((entries[key] for key in _STATE_DICT_KEYS if isinstance(entries.get(key), dict)), entries)
    weights = {key: value.detach().contiguous() for key, value in entries.items() if torch.is_tensor(value)}
    if not weights:
        raise ValueError(f"{path.name} holds no state dict")
    return weights


def _load_torch_file(path: Path) -> object:
    with path.open("rb") as stream:
        header = stream.peek(len(_ZIP_SIGNATURE))
        if header.startswith(_ZIP_SIGNATURE):
            try:
                return torch.load(stream, "cpu", weights_only=True)
            except pickle.UnpicklingError as error:  # the cause comes after the unsafe advice
                raise pickle.UnpicklingError(str(error.__context__)) from error
        if not header.startswith(pickle.PROTO):  # such as a Git LFS pointer
            raise ValueError("it is in neither of torch.save's formats")
        return _load_legacy_file(stream)


def _load_legacy_file(stream: BufferedReader) -> object:
    """Parse five pickles, then each storage as an 8-byte element count and its little-endian bytes."""
    storages: dict[str, Tensor] = {}
    if _LegacyUnpickler(stream, storages).load() != MAGIC_NUMBER:
        raise ValueError("it is a pickle that torch.save did not write")
    _version, _system_info, contents, storage_keys = [
        _LegacyUnpickler(stream, storages).load() for _ in range(4)
    ]
    if set(storage_keys) != storages.keys():
        raise ValueError("its list of storages does not match its tensors")
    for key in storage_keys:
        storage = storages[key]
        element_count = int.from_bytes(stream.read(8), "little")
        byte_count = stream.readinto(storage.view(torch.uint8).numpy().data)
        if (element_count, byte_count) != (len(storage), storage.nbytes):
            raise ValueError("it is truncated or corrupt")
    return contents


class _LegacyUnpickler(pickle.Unpickler):
    """Resolves only the globals of a state dict, and imports nothing. A storage is a 1-D tensor."""

    def __init__(self, stream: BufferedReader, storages: dict[str, Tensor]) -> None:
        super().__init__(stream, encoding="utf-8")  # for Python 2's strings
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch", _ if name in _STORAGE_DTYPES:
                return _STORAGE_DTYPES[name]
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, offset, size, stride, *_: storage.as_strided(
                    size, stride, storage.storage_offset() + offset
                )
            case ("torch._utils", "_rebuild_parameter") | ("torch.nn.parameter", "Parameter"):
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name} is not allowed")

    def persistent_load(self, persistent_id: Any) -> Tensor:
        """Allocate the storage on the CPU, whatever its device was. Its bytes are read after the pickles."""
        _, dtype, key, _device, element_count, view = persistent_id
        if key not in self._storages:
            self._storages[key] = torch.empty(element_count, dtype=dtype)
        _, offset, length = view or (None, 0, element_count)  # torch 0.4 and earlier have storage views
        return self._storages[key].narrow(0, offset, length)
