"""Tokens and regions as rows of the encoder's width."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.sizes import Sizes


class _SomeWords(nn.Module):
    """A trainable copy of some rows of a table."""

    places: Tensor  # each token's row in the copy, or -1

    def __init__(self, table: Tensor, tokens: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(table[tokens])
        self.register_buffer("places", torch.full((len(table),), -1, device=table.device))
        self.places[tokens] = torch.arange(len(tokens), device=table.device)

    def forward(self, table: Tensor, tokens: Tensor) -> Tensor:
        places = self.places[tokens]
        return torch.where(places[:, None] < 0, table[tokens], embedding(places.clamp(min=0), self.weight))


class TextEmbedding(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.words = nn.Embedding(sizes.vocabulary, sizes.hidden)
        self.positions = nn.Embedding(sizes.positions, sizes.hidden)
        self.types = nn.Embedding(sizes.token_types, sizes.hidden)
        self.some_words: _SomeWords | None = None

    def forward(self, batch: Batch) -> Tensor:
        real = batch.token_mask
        ids = torch.stack([batch.tokens[real], real.nonzero()[:, 1]])
        tokens, positions = sent(ids, self.words.weight.device)
        words = self.some_words(self.words.weight, tokens) if self.some_words else self.words(tokens)
        return words + self.types.weight[0] + self.positions(positions)

    def train_only_words(self, tokens: Tensor) -> None:
        """Words that a text lacks get zero gradients, and updating them anyway slows a small model."""
        self.some_words = _SomeWords(self.words.requires_grad_(False).weight, tokens)

    def train_all_words(self) -> None:
        """Go back to one table, with what was learnt."""
        if self.some_words:
            table = self.words.weight
            table.copy_(self.some_words(table, torch.arange(len(table), device=table.device)).detach())
            self.words.requires_grad_(True)
            self.some_words = None


class RegionEmbedding(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.region_width
        self.register_buffer("mean", torch.zeros(sizes.region))
        self.register_buffer("scale", torch.ones(sizes.region))
        self.features = nn.Sequential(nn.Linear(sizes.region, width), nn.LayerNorm(width, sizes.norm_eps))
        self.boxes = nn.Sequential(nn.Linear(4, width), nn.LayerNorm(width, sizes.norm_eps))
        self.projection = nn.Linear(width, sizes.hidden)
        # Of VisualBERT's two visual tables, regions only ever read position 0 and token type 1.
        self.position = nn.Parameter(torch.zeros(sizes.hidden))
        self.token_type = nn.Parameter(torch.zeros(sizes.hidden))

    def standardise(self, regions: Tensor) -> None:
        """Feed the first layer features of mean 0 and deviation 1, as measured on these regions.

        The layer could learn this shift and scale itself, but slowly: raw features share so large a mean
        that all regions look alike, and a short pretraining never gets ITM above chance.
        """
        deviation, mean = torch.std_mean(regions.flatten(0, 1).float(), dim=0)
        self.mean.copy_(mean)
        # The floor keeps a feature that is almost never active from being blown up.
        self.scale.copy_(1 / (deviation + 0.1 * deviation.mean() + 1e-6))

    def as_extracted(self, standardised: Tensor) -> Tensor:
        return self.mean + standardised / self.scale

    def forward(self, batch: Batch, dtype: torch.dtype) -> Tensor:
        raw, boxes = (sent(values, self.mean.device).flatten(0, 1) for values in (batch.regions, batch.boxes))
        features = raw.to(torch.float32, copy=True).sub_(self.mean).mul_(self.scale)
        merged = (self.features(features.to(dtype)) + self.boxes(boxes.to(dtype))) / 2
        return self.projection(merged) + (self.position + self.token_type)
