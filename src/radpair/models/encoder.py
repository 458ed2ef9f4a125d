"""The single-stream joint encoder: VisualBERT's arithmetic on packed rows."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint as recomputed

from radpair.core.seeds import torch_stream
from radpair.core.team import ALONE
from radpair.core.transfer import sent
from radpair.models.batch import Batch
from radpair.models.block import Block
from radpair.models.checkpoint import Checkpoint
from radpair.models.dropout import Dropout
from radpair.models.embeddings import RegionEmbedding, TextEmbedding
from radpair.models.heads import initialise_like_bert
from radpair.models.packing import Rows
from radpair.models.sizes import Sizes


class JointEncoder(nn.Module):
    """Other encoders extend it: they add layers, and replace `encode`."""

    name: ClassVar[str] = "single-stream"

    def __init__(self, sizes: Sizes, dropout: float) -> None:
        super().__init__()
        self.sizes = sizes
        self.batch_parts, self.team = 1, ALONE
        self.text = TextEmbedding(sizes)
        self.regions = RegionEmbedding(sizes)
        self.norm = nn.LayerNorm(sizes.hidden, sizes.norm_eps)
        self.dropout = Dropout(dropout)
        self.blocks = nn.ModuleList(Block(sizes, dropout) for _ in range(sizes.layers))
        self.pooler = nn.Linear(sizes.hidden, sizes.hidden)
        initialise_like_bert(self)

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Called once the layers of this class have the checkpoint's weights, to start any others."""

    def encode(self, batch: Batch, keep: Tensor) -> Tensor:
        """The outputs at the packed rows in `keep`. The last layer computes no others."""
        rows = self.embed(batch)
        *earlier, last = self.blocks
        for block in earlier:
            rows = block(rows, rows)
        return last(rows.part(keep), rows).real

    def forward(self, batch: Batch, keep: Tensor) -> Tensor:
        """Like `encode`, but the work may be divided among processes, and into parts. A task still gets the
        whole batch's outputs, so its loss, its count and its negatives are the same."""
        if keep.dtype == torch.bool:
            raise TypeError("keep takes rows, not a mask. Use batch.token_rows or batch.region_rows")
        team = self.team
        if team.size == 1 or len(batch) < team.size:
            return self._in_parts(batch, keep)
        # Each gets long and short texts, so that none waits long for another.
        samples = batch.lengths.argsort(stable=True)[team.rank :: team.size].sort().values
        places, own = _rows_of(samples, batch, keep)
        # Dropout must differ between the processes here, and be the same in the heads.
        with torch_stream(int(torch.randint(2**62, ())), team.rank, device=self.norm.weight.device):
            outputs = self._in_parts(batch.part(samples), own)
        places = sent(places, outputs.device)
        return team.summed(outputs.new_zeros(len(keep), outputs.shape[1]).index_copy(0, places, outputs))

    def _in_parts(self, batch: Batch, keep: Tensor) -> Tensor:
        """Only one part's activations are held at a time. They are computed again for the gradients."""
        if self.batch_parts == 1:
            return self.encode(batch, keep)
        outputs, places = [], []
        for samples in torch.arange(len(batch)).chunk(self.batch_parts):
            found, own = _rows_of(samples, batch, keep)
            places.append(found)
            # The weight tells torch which device's random state to restore.
            outputs.append(
                recomputed(self._encode_on, self.norm.weight, batch.part(samples), own, use_reentrant=False)
            )
        order = sent(torch.cat(places).argsort(), self.norm.weight.device)
        return torch.cat(outputs).index_select(0, order)

    def _encode_on(self, _: Tensor, batch: Batch, keep: Tensor) -> Tensor:
        return self.encode(batch, keep)

    def pooled(self, batch: Batch) -> Tensor:
        """One row per sample, from its first token. In fp32, since bf16 would make scores tie."""
        first = self(batch, keep=batch.first_rows())
        with full_precision(first):
            return self.pooler(first.float()).tanh()

    def sum_by_sample(self, batch: Batch, *row_sets: Tensor) -> list[Tensor]:
        """For each set of packed rows, each sample's sum of those outputs: samples x hidden size, in fp32."""
        outputs = self(batch, keep=torch.cat(row_sets)).float().split([len(rows) for rows in row_sets])
        samples, sums = batch.sample_of_each_row(), []
        for rows, values in zip(row_sets, outputs, strict=True):
            membership = sent(torch.arange(len(batch))[:, None] == samples[rows], values.device)
            with full_precision(values):  # a product, since index_add's sums vary from run to run on a GPU
                sums.append(membership.float() @ values)
        return sums

    def embed(self, batch: Batch) -> Rows:
        """The first layer's input: all tokens, and then all regions."""
        values = self.text(batch)
        kind = values.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else values.dtype
        if batch.regions.shape[1]:
            values = torch.cat([values, self.regions(batch, dtype)])
        rows = Rows.of(values, batch.sample_of_each_row())
        return rows.with_values(self.dropout(self.norm(rows.values).to(dtype)))


def _rows_of(samples: Tensor, batch: Batch, keep: Tensor) -> tuple[Tensor, Tensor]:
    """The places in `keep` of these samples' rows, and those rows in a batch of only these samples."""
    inside = torch.isin(batch.sample_of_each_row(), samples)
    places = inside[keep].nonzero().squeeze(1)
    return places, (inside.cumsum(0) - 1)[keep[places]]


def full_precision(like: Tensor) -> torch.autocast:
    return torch.autocast(like.device.type, enabled=False)
