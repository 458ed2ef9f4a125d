"""The one map from transformers' weight names to radpair's. A weight that does not fit is an error."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from radpair.models.checkpoint import Checkpoint
from radpair.models.encoder import JointEncoder
from radpair.models.heads import WordHead

_BLOCK = {
    "attention.query": ["attention.self.query"],
    "attention.key_value": ["attention.self.key", "attention.self.value"],
    "attention.output": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "widen": ["intermediate.dense"],
    "narrow": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
_WITHOUT_POOLER = {
    "BertForMaskedLM",
    "BertForTokenClassification",
    "BertForQuestionAnswering",
    "CXRBertModel",
}


class Source(NamedTuple):
    """The checkpoint's tensors that, one under another, make one of ours. Or just one row of them."""

    names: list[str]
    row: int | None = None


def encoder_sources(checkpoint: Checkpoint) -> dict[str, Source]:
    """Where each weight comes from. The others are new: the two region layers, and what BERT lacks."""
    shape = checkpoint.shape
    visual, pooler = shape.model_type == "visual_bert", not _saved_without_pooler(checkpoint)
    return sources_of(shape.num_hidden_layers, visual, pooler, shape.type_vocab_size)


def sources_of(layers: int, visual: bool, pooler: bool, token_types: int) -> dict[str, Source]:
    modules = {"norm": ["embeddings.LayerNorm"]}
    for layer in range(layers):
        for ours, theirs in _BLOCK.items():
            modules[f"blocks.{layer}.{ours}"] = [f"encoder.layer.{layer}.{name}" for name in theirs]
    if visual:
        modules["regions.projection"] = ["embeddings.visual_projection"]
    if pooler:
        modules["pooler"] = ["pooler.dense"]
    tables = "embeddings.visual_" if visual else "embeddings."
    return dict(_weights_and_biases(modules)) | {
        "text.words.weight": Source(["embeddings.word_embeddings.weight"]),
        "text.positions.weight": Source(["embeddings.position_embeddings.weight"]),
        "text.types.weight": Source(["embeddings.token_type_embeddings.weight"]),
        # From BERT, VisualBERT starts its visual tables as copies of the text's.
        "regions.position": Source([f"{tables}position_embeddings.weight"], row=0),
        "regions.token_type": Source([f"{tables}token_type_embeddings.weight"], row=min(1, token_types - 1)),
    }


def import_encoder(encoder: JointEncoder, checkpoint: Checkpoint) -> None:
    sources = encoder_sources(checkpoint)
    used = {name for source in sources.values() for name in source.names} | {"embeddings.position_ids"}
    for name in sorted(checkpoint.tensors.keys() - used):
        if name.startswith(("embeddings.", "encoder.", "pooler.")):
            raise checkpoint.failure(f"it has the weight {name}, which its configuration has no place for")
    _copy(encoder, sources, checkpoint)


def import_word_head(head: WordHead, checkpoint: Checkpoint) -> None:
    """A checkpoint that was saved without this head leaves it as it is."""
    prefix = "cls.predictions."
    if any(name.startswith(prefix) for name in checkpoint.tensors):
        modules = {
            "transform.0": [f"{prefix}transform.dense"],
            "transform.2": [f"{prefix}transform.LayerNorm"],
        }
        # The two are one tied tensor, and a file may keep either name.
        bias = f"{prefix}decoder.bias" if f"{prefix}decoder.bias" in checkpoint.tensors else f"{prefix}bias"
        _copy(head, dict(_weights_and_biases(modules)) | {"bias": Source([bias])}, checkpoint)


def _saved_without_pooler(checkpoint: Checkpoint) -> bool:
    """As many clinical models are published."""
    pooler = any(name.startswith("pooler.") for name in checkpoint.tensors)
    return not pooler and not _WITHOUT_POOLER.isdisjoint(checkpoint.shape.architectures or [])


def _weights_and_biases(modules: Mapping[str, list[str]]) -> Iterator[tuple[str, Source]]:
    for ours, theirs in modules.items():
        for kind in ("weight", "bias"):
            yield f"{ours}.{kind}", Source([f"{name}.{kind}" for name in theirs])


@torch.no_grad()
def _copy(model: nn.Module, sources: Mapping[str, Source], checkpoint: Checkpoint) -> None:
    for ours, (names, row) in sources.items():
        for name, target in zip(names, model.get_parameter(ours).chunk(len(names)), strict=True):
            target.copy_(_checked(checkpoint, name, row, target))


def _checked(checkpoint: Checkpoint, name: str, row: int | None, target: Tensor) -> Tensor:
    if name not in checkpoint.tensors:
        raise checkpoint.failure(f"the weight {name} is missing")
    stored = checkpoint.tensors[name]
    value = stored if row is None else stored[row : row + 1].flatten()
    if value.shape != target.shape:
        raise checkpoint.failure(f"the weight {name} has the shape {tuple(stored.shape)}, which does not fit")
    if not value.isfinite().all():
        raise checkpoint.failure(f"the weight {name} holds values that are not numbers")
    return value
