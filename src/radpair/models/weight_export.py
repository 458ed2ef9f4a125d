"""A single-stream encoder's weights under transformers' names: the map of the import, read backwards."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from radpair.models.sizes import Sizes
from radpair.models.weight_import import sources_of

_PROJECTION = {
    "features": "features.0",
    "features_norm": "features.1",
    "boxes": "boxes.0",
    "boxes_norm": "boxes.1",
}


def visual_bert_config(sizes: Sizes) -> dict[str, Any]:
    return {
        "model_type": "visual_bert",
        "architectures": ["VisualBertModel"],
        "vocab_size": sizes.vocabulary,
        "hidden_size": sizes.hidden,
        "intermediate_size": sizes.intermediate,
        "num_hidden_layers": sizes.layers,
        "num_attention_heads": sizes.heads,
        "max_position_embeddings": sizes.positions,
        "type_vocab_size": max(sizes.token_types, 2),
        "layer_norm_eps": sizes.norm_eps,
        "visual_embedding_dim": sizes.region_width,
        "pad_token_id": 0,
    }


def visual_bert_weights(weights: Mapping[str, Tensor], sizes: Sizes) -> dict[str, Tensor]:
    types = weights["text.types.weight"].expand(max(sizes.token_types, 2), -1)
    ours, theirs = {**weights, "text.types.weight": types}, dict[str, Tensor]()
    for name, (names, row) in sources_of(sizes.layers, visual=True, pooler=True, token_types=2).items():
        if row is None:
            theirs |= dict(zip(names, ours[name].chunk(len(names)), strict=True))
        else:  # regions read one row of the table, and this makes any row the right one
            theirs[names[0]] = ours[name].expand(len(types) if row else sizes.positions, -1)
    return {name: weight.contiguous().clone() for name, weight in theirs.items()}


def region_projection(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """What comes before VisualBERT: from features and boxes to its visual_embeds."""
    layers = {
        f"{theirs}.{kind}": weights[f"regions.{ours}.{kind}"]
        for theirs, ours in _PROJECTION.items()
        for kind in ("weight", "bias")
    }
    return layers | {name: weights[f"regions.{name}"] for name in ("mean", "scale")}
