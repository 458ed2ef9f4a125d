"""radpair's own weight files: safetensors whose header says what they hold."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from radpair.models.sizes import Sizes

FORMAT_VERSION = 1


def save_weights(model: nn.Module, path: Path, sizes: Sizes, **about: object) -> None:
    header = {"format_version": FORMAT_VERSION, "sizes": asdict(sizes), **about}
    save_file(model.state_dict(), path, metadata={"radpair": json.dumps(header)})


def read_header(path: Path) -> dict[str, Any]:
    with safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("radpair", "{}"))
    if header.get("format_version") != FORMAT_VERSION:
        raise ValueError("it is not a weight file of this radpair")
    return header | {"sizes": Sizes(**header["sizes"])}
