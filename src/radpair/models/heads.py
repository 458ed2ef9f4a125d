"""The small networks that turn the encoder's outputs into predictions."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from radpair.models.sizes import Sizes

_BERT_DEVIATION = 0.02


class PredictionHead(nn.Sequential):
    """Linear, GELU and layer norm, then a linear layer to the outputs."""

    def __init__(self, inputs: int, outputs: int, width: int | None = None) -> None:
        width = width or inputs
        super().__init__(*_transform(inputs, width, norm_eps=1e-12), nn.Linear(width, outputs))
        initialise_like_bert(self)


class WordHead(nn.Module):
    """BERT's head for masked tokens. Its last layer is tied to the word embeddings."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.transform = _transform(sizes.hidden, sizes.hidden, sizes.norm_eps)
        self.bias = nn.Parameter(torch.zeros(sizes.vocabulary))
        initialise_like_bert(self)

    def forward(self, outputs: Tensor, words: nn.Embedding, tokens: Tensor | None = None) -> Tensor:
        """The logits of each row of `outputs`, over the vocabulary or over `tokens`."""
        if tokens is None:
            return linear(self.transform(outputs), words.weight, self.bias)
        return linear(
            self.transform(outputs), *(x.index_select(0, tokens) for x in (words.weight, self.bias))
        )


def _transform(inputs: int, width: int, norm_eps: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.LayerNorm(width, norm_eps))


def initialise_like_bert(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            nn.init.normal_(module.weight, std=_BERT_DEVIATION)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)
