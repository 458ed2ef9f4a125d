"""A batch of pairs, and where each of its tokens and regions lies once it is packed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Every tensor has a row per sample and stays on the CPU, so a task never waits for a GPU.

    The encoder packs a batch into one matrix: all real tokens, sample by sample, and then all regions.
    """

    tokens: Tensor  # samples x longest text, [CLS] to [SEP], then zeros
    lengths: Tensor
    continues: Tensor  # like the tokens: whether each goes on with the word before it
    regions: Tensor  # samples x regions x features
    boxes: Tensor  # samples x regions x 4
    region_classes: Tensor  # samples x regions; -1 where the extractor gives none
    patients: Tensor  # equal numbers mean the same patient
    labels: Tensor  # samples x labels; none in pretraining
    targets: Mapping[str, Tensor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def token_mask(self) -> Tensor:
        return torch.arange(self.tokens.shape[1]) < self.lengths[:, None]

    @property
    def word_mask(self) -> Tensor:
        """The tokens between [CLS] and [SEP]."""
        positions = torch.arange(self.tokens.shape[1])
        return (positions > 0) & (positions < self.lengths[:, None] - 1)

    @property
    def word_numbers(self) -> Tensor:
        """The place of each token's word, which the pieces of a word share. [CLS] is word 0."""
        return (~self.continues).cumsum(1) - 1

    @property
    def region_mask(self) -> Tensor:
        return torch.ones(self.regions.shape[:2], dtype=torch.bool)

    def first_rows(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    def token_rows(self, chosen: Tensor) -> Tensor:
        return chosen[self.token_mask].nonzero().squeeze(1)

    def region_rows(self, chosen: Tensor) -> Tensor:
        return self.lengths.sum() + chosen.flatten().nonzero().squeeze(1)

    def sample_of_each_row(self) -> Tensor:
        samples = torch.arange(len(self))
        return torch.cat([samples.repeat_interleave(n) for n in (self.lengths, self.regions.shape[1])])

    def part(self, samples: Tensor) -> Batch:
        tensors = {f.name: getattr(self, f.name)[samples] for f in fields(self) if f.name != "targets"}
        return Batch(**tensors)

    def without_image(self) -> Batch:
        return replace(
            self,
            regions=self.regions[:, :0],
            boxes=self.boxes[:, :0],
            region_classes=self.region_classes[:, :0],
        )

    def without_text(self) -> Batch:
        """Only [CLS] and [SEP] stay."""
        ends = torch.stack([torch.zeros_like(self.lengths), self.lengths - 1], dim=1)
        return replace(
            self,
            tokens=self.tokens.gather(1, ends),
            lengths=torch.full_like(self.lengths, 2),
            continues=self.continues.gather(1, ends),
        )

    def with_regions(self, regions: Tensor) -> Batch:
        return replace(self, regions=regions)

    def with_boxes(self, boxes: Tensor) -> Batch:
        return replace(self, boxes=boxes)

    def with_only_regions(self, chosen: Tensor) -> Batch:
        """Every sample must keep equally many."""
        parts = {name: getattr(self, name) for name in ("regions", "boxes", "region_classes")}
        return replace(
            self, **{name: part[chosen].unflatten(0, (len(self), -1)) for name, part in parts.items()}
        )

    def with_tokens(self, tokens: Tensor) -> Batch:
        return replace(self, tokens=tokens)

    def with_regions_zeroed(self, chosen: Tensor) -> Batch:
        regions = self.regions.clone()
        regions.flatten(0, 1).index_fill_(0, chosen.flatten().nonzero().squeeze(1), 0)
        return self.with_regions(regions)

    def with_images_of(self, samples: Tensor) -> Batch:
        others = self.with_regions(self.regions.index_select(0, samples)).with_boxes(self.boxes[samples])
        return replace(others, region_classes=self.region_classes[samples])

    def with_targets(self, **targets: Tensor) -> Batch:
        return replace(self, targets={**self.targets, **targets})
