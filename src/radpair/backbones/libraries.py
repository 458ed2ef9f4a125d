"""Finds and loads models with timm and transformers. Both take seconds to import, so that comes late."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from radpair.core.files import cache_folder
from radpair.core.memo import Memo
from radpair.core.weights import load_weights


def on_the_hub(name: str) -> str:
    """timm's own names, such as resnet18, stand for its repositories."""
    if "/" in name or Path(name).expanduser().exists():
        return name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    # Remembered, so that a command whose features are cached need not import timm.
    found = Memo("timm-name", cache_folder() / name).get(
        [name, version("timm")], lambda: pd.DataFrame({"repository": [_timm_repository(name)]})
    )
    return found["repository"].item()


def _timm_repository(name: str) -> str:
    import timm

    with suppress(RuntimeError):
        if (config := timm.get_pretrained_cfg(name)) and config.hf_hub_id:
            return config.hf_hub_id
    return f"timm/{name}"


def load_whole(weights_path: Path, config: Any, model_class: Any = None) -> Any:
    """A transformers model in fp32, with no weight left random. One saved without a pooler gets none.

    `model_class` defaults to AutoModel's choice for `config`. AutoModel itself takes no bare state dict.
    """
    from transformers import MODEL_MAPPING

    with quiet_transformers():
        resolved_class: Any = model_class or MODEL_MAPPING[type(config)]
        model, report = resolved_class.from_pretrained(
            None,  # given a directory, transformers would open the weights itself
            config=config,
            state_dict=load_weights(weights_path),
            output_loading_info=True,
            dtype=torch.float32,
        )
    lacking = report["missing_keys"]
    if needed := [key for key in lacking if not key.startswith("pooler.")]:
        raise ValueError(f"it lacks {min(needed)}")
    if lacking:
        model.pooler = None
    return model.eval()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """It would list every weight that it does not use. The caller checks for those that it lacks."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
