"""Stand-ins for checkpoints from before torch 1.6, written by torch's own legacy serializer."""

import re
import shutil
from collections import OrderedDict
from pathlib import Path
from unittest.mock import patch

import torch
from safetensors.torch import load_file


class MarkerWriter:
    """Unpickling it creates the file `path`."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def save_legacy(contents, path):
    """The storages are tagged as on a GPU, as in most published checkpoints."""
    with patch("torch.serialization.location_tag", lambda _: "cuda:3"):
        torch.save(contents, path, _use_new_zipfile_serialization=False)


def copy_as_legacy(source, destination, **extra_entries):
    """Copy a model directory, with pytorch_model.bin instead of model.safetensors."""
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns("*.safetensors"))
    weights = OrderedDict(load_file(source / "model.safetensors"), **extra_entries)
    save_legacy(weights, destination / "pytorch_model.bin")
    return destination


def save_legacy_mask_rcnn(model, path):
    """With torchvision 0.3's parameter names and frozen batch norms, and version 1 of every module."""
    weights = OrderedDict()
    for key, tensor in model.state_dict().items():
        key = re.sub(r"(fpn\.\w+_blocks\.\d)\.0", r"\1", key).replace("head.conv.0.0", "head.conv")
        key = re.sub(r"mask_head\.(\d)\.0", lambda match: f"mask_head.mask_fcn{int(match[1]) + 1}", key)
        if not key.endswith("num_batches_tracked"):
            weights[key] = tensor
    weights._metadata = OrderedDict((name, {"version": 1}) for name, _ in model.named_modules())
    save_legacy(weights, path)
