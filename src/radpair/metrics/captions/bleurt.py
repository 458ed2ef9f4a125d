"""BLEURT-20, from the files of the bleurt-pytorch package, which does not run on transformers 5."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from torch import Tensor, nn
from transformers import BertConfig
from transformers.models.bert.modeling_bert import BertEmbeddings, BertEncoder, BertPooler

from radpair.core.device import Compute
from radpair.core.hub import CONFIG, PICKLE, SAFETENSORS, find_model
from radpair.core.progress import progress
from radpair.core.weights import load_weights
from radpair.metrics.captions.batching import Tokens, run_unpadded
from radpair.metrics.captions.cleaning import clean
from radpair.metrics.captions.model_names import source_of
from radpair.metrics.captions.settings import BleurtSettings

_SETTING = "bleurt.model"
_PIECES = "spm.model"
_LONGEST = 512  # tokens of a pair
_SHAPE = (
    "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
    "hidden_act", "max_position_embeddings", "type_vocab_size", "layer_norm_eps",
)  # fmt: skip


class Bleurt:
    def __init__(self, settings: BleurtSettings, compute: Compute) -> None:
        name, self.compute = source_of(settings.model), compute
        pieces = find_model(name, _SETTING, [_PIECES], beside=[]).file
        self.pieces = SentencePieceProcessor(model_file=str(pieces))
        self.first, self.separator = self.pieces.piece_to_id(["[CLS]", "[SEP]"])
        if self.pieces.unk_id() in {self.first, self.separator}:
            raise ValueError(f"its {_PIECES} lacks [CLS] or [SEP]")
        files = find_model(name, _SETTING, [SAFETENSORS, PICKLE], beside=[CONFIG])
        config = json.loads(files.config.read_bytes())
        self.longest = min(_LONGEST, config["max_position_embeddings"])
        self.model = _Regressor(config, self.separator)
        weights = load_weights(files.file)
        weights = {key.removeprefix("bleurt."): w for key, w in weights.items() if not key.endswith("_ids")}
        self.model.load_state_dict(weights)
        self.model.to(compute.device).eval()

    def __call__(self, systems: Sequence[Sequence[str]], true: Sequence[str]) -> NDArray[np.float64]:
        """Systems x images."""
        truths = self._tokens(true)
        pairs = [list(map(self._pair, truths, self._tokens(predicted), strict=True)) for predicted in systems]
        distinct = set().union(*pairs)
        scores = {}
        with progress("BLEURT", sum(map(len, distinct))) as advance:
            for pair, score in run_unpadded(self.model, distinct, self.compute):
                scores[pair] = float(score)
                advance(len(pair))
        return np.array([[scores[pair] for pair in some] for some in pairs])

    def _tokens(self, captions: Sequence[str]) -> list[list[int]]:
        return self.pieces.encode(list(map(clean, captions)))

    def _pair(self, truth: list[int], guess: list[int]) -> Tokens:
        """The longer one is cut first. Of two that must both be cut, the truth keeps an odd token."""
        room = self.longest - 3
        truth = truth[: max(room - len(guess), (room + 1) // 2)]
        return (self.first, *truth, self.separator, *guess[: room - len(truth)], self.separator)


class _Regressor(nn.Module):
    """BERT with one output, whose embeddings may be narrower than its layers."""

    def __init__(self, stored: dict[str, Any], separator: int) -> None:
        super().__init__()
        self.separator = separator
        shape = {key: stored[key] for key in _SHAPE}
        config, narrow = BertConfig(**shape), stored.get("embedding_size")
        config._attn_implementation = "sdpa"
        self.embeddings = BertEmbeddings(
            BertConfig.from_dict(shape | {"hidden_size": narrow}) if narrow else config
        )
        self.encoder = BertEncoder(config)
        self.encoder.embedding_projection = nn.Linear(narrow, config.hidden_size) if narrow else nn.Identity()
        self.pooler = BertPooler(config)
        self.classifier = nn.Linear(config.hidden_size, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        separators = (tokens == self.separator).long()
        embedded = self.embeddings(input_ids=tokens, token_type_ids=separators.cumsum(1) - separators)
        states = self.encoder(self.encoder.get_submodule("embedding_projection")(embedded)).last_hidden_state
        return self.classifier(self.pooler(states))[:, 0]
