"""Runs the encoder in this folder, with torch and transformers alone. radpair export wrote both."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import layer_norm, linear
from transformers import BertTokenizer, VisualBertModel

FOLDER = Path(__file__).parent


def project(regions: Tensor, boxes: Tensor) -> Tensor:
    """VisualBERT's visual_embeds, from images x regions x features and from boxes that run from 0 to 1."""
    weights = load_file(FOLDER / "region_projection.safetensors")
    epsilon = json.loads((FOLDER / "config.json").read_text())["layer_norm_eps"]

    def branch(name: str, values: Tensor) -> Tensor:
        dense = linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])
        norm = weights[f"{name}_norm.weight"], weights[f"{name}_norm.bias"]
        return layer_norm(dense, dense.shape[-1:], *norm, epsilon)

    standard = (regions.float() - weights["mean"]) * weights["scale"]
    return (branch("features", standard) + branch("boxes", boxes)) / 2


@torch.no_grad()
def encode(texts: list[str], regions: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs at each padded token and then each region, and the vector that a classifier reads."""
    settings = json.loads((FOLDER / "radpair.json").read_text())
    tokens = BertTokenizer.from_pretrained(FOLDER)(
        texts,
        padding=True,
        truncation=True,
        max_length=settings["max_tokens"],
        split_special_tokens=True,
        return_tensors="pt",
    )
    outputs = VisualBertModel.from_pretrained(FOLDER)(**tokens, visual_embeds=project(regions, boxes))
    states = outputs.last_hidden_state
    if settings["readout"] == "pooler":
        return states, outputs.pooler_output
    return states, (states[:, 0] + states[:, -regions.shape[1] :].mean(dim=1)) / 2


if __name__ == "__main__":
    # Made-up regions. For real ones, use radpair.features(DATA).read(ids) with the study's settings.
    width = len(load_file(FOLDER / "region_projection.safetensors")["mean"])
    every, pooled = encode(["No pleural effusion."], torch.rand(1, 36, width), torch.rand(1, 36, 4))
    print(f"Outputs: {tuple(every.shape)}. Pooled: {tuple(pooled.shape)}.")
