"""A BERT or VisualBERT checkpoint's configuration and tensors, under transformers' names."""

import json
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, PositiveInt, ValidationError
from torch import Tensor

from radpair.core.errors import RadpairError
from radpair.core.hashing import hash_file
from radpair.core.hub import CONFIG, PICKLE, SAFETENSORS, find_model
from radpair.core.weights import load_weights


class BertShape(BaseModel):
    """What radpair reads of config.json. A value that would mean other arithmetic is refused."""

    model_type: Literal["bert", "cxr-bert", "visual_bert"] = "bert"
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False
    bypass_transformer: Literal[False] = False
    architectures: list[str] | None = None
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    max_position_embeddings: PositiveInt
    type_vocab_size: PositiveInt
    layer_norm_eps: float = 1e-12
    visual_embedding_dim: PositiveInt | None = None


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.files = find_model(name, "model.start", [SAFETENSORS, PICKLE], beside=[CONFIG])
        try:
            self.shape = BertShape.model_validate(json.loads(self.files.config.read_bytes()))
        except ValidationError as error:
            problem = error.errors()[0]
            raise self.failure(f"{CONFIG}, {' '.join(map(str, problem['loc']))}: {problem['msg']}") from error
        except ValueError as error:
            raise self.failure(f"{CONFIG} is not JSON: {error}") from error
        self.identity = {"weights": hash_file(self.files.file), **self.shape.model_dump()}

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        try:
            stored = load_weights(self.files.file)
        except ValueError as error:
            raise self.failure(str(error)) from error
        return {_current_name(name): tensor for name, tensor in stored.items()}

    def failure(self, cause: str) -> RadpairError:
        return RadpairError(
            f'The starting weights "{self.files.name}" did not load: {cause}.\n'
            "model.start must be a whole BERT or VisualBERT checkpoint in transformers' format."
        )


def _current_name(name: str) -> str:
    """Without the prefix that a model with a head adds, and without the spelling of the first BERTs."""
    name = name.removeprefix("bert.").removeprefix("visual_bert.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
