"""Puts the weights of a plain ViT CLIP in open_clip's format into transformers' CLIPModel."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import CLIPConfig, CLIPModel

from radpair.backbones.libraries import quiet_transformers
from radpair.core.weights import load_weights

WEIGHTS = "open_clip_model.safetensors"
CONFIG = "open_clip_config.json"

# Any other option would change the arithmetic, perhaps without changing the weights' names.
_OPTIONS = {
    "embed_dim", "quick_gelu", "vision_cfg", "text_cfg",
    "image_size", "patch_size", "head_width", "context_length", "vocab_size", "heads", "width", "layers",
}  # fmt: skip
_RENAMED = {
    r"^visual\.transformer\.resblocks": "vision_model.encoder.layers",
    r"^visual\.class_embedding": "vision_model.embeddings.class_embedding",
    r"^visual\.conv1": "vision_model.embeddings.patch_embedding",
    r"^visual\.positional_embedding": "vision_model.embeddings.position_embedding.weight",
    r"^visual\.ln_pre": "vision_model.pre_layrnorm",
    r"^visual\.ln_post": "vision_model.post_layernorm",
    r"^visual\.proj": "visual_projection",
    r"^transformer\.resblocks": "text_model.encoder.layers",
    r"^token_embedding": "text_model.embeddings.token_embedding",
    r"^positional_embedding": "text_model.embeddings.position_embedding.weight",
    r"^ln_final": "text_model.final_layer_norm",
    r"\.ln_(\d)": r".layer_norm\1",
    r"\.attn\.": ".self_attn.",
    r"\.c_fc": ".fc1",
    r"\.c_proj": ".fc2",
}


def load_open_clip(weights: Path, stored: dict[str, Any]) -> Any:
    """`stored` is the config's model_cfg."""
    vision, text = stored["vision_cfg"], stored["text_cfg"]
    if others := {*stored, *vision, *text} - _OPTIONS:
        raise ValueError(f"it is not a plain ViT CLIP, since it sets {min(others)}")

    def tower(about: dict[str, int], heads: int, **more: int) -> dict[str, Any]:
        return more | {
            "hidden_size": about["width"],
            "intermediate_size": 4 * about["width"],
            "num_hidden_layers": about["layers"],
            "num_attention_heads": heads,
            "hidden_act": "quick_gelu" if stored.get("quick_gelu") else "gelu",
        }

    with quiet_transformers():
        config = CLIPConfig(
            projection_dim=stored["embed_dim"],
            vision_config=tower(
                vision,
                vision["width"] // vision.get("head_width", 64),
                image_size=vision["image_size"],
                patch_size=vision["patch_size"],
            ),
            text_config=tower(
                text,
                text["heads"],
                vocab_size=text["vocab_size"],
                max_position_embeddings=text["context_length"],
                eos_token_id=text["vocab_size"] - 1,
            ),
        )
        loaded: Any = CLIPModel.from_pretrained(
            None, config=config, state_dict=dict(_converted(load_weights(weights))), output_loading_info=True
        )
    model, report = loaded
    if odd := {*report["missing_keys"], *report["unexpected_keys"]}:
        raise ValueError(f"its weights do not fit its config at {min(odd)}")
    return model.eval()


def _converted(weights: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    for key, weight in weights.items():
        for old, new in _RENAMED.items():
            key = re.sub(old, new, key)
        if "in_proj_" in key:
            for name, part in zip("qkv", weight.float().chunk(3), strict=True):
                yield key.replace("in_proj_", f"{name}_proj."), part
        elif key.endswith("_projection"):
            yield f"{key}.weight", weight.float().T
        else:
            yield key, weight.float()
