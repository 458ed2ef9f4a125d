"""One layer of BERT: attention, then a feed-forward network, each added to its input and normalised."""

from torch import nn
from torch.nn.functional import gelu

from radpair.models.attention import Attention
from radpair.models.dropout import Dropout
from radpair.models.packing import Rows
from radpair.models.sizes import Sizes


class Block(nn.Module):
    def __init__(self, sizes: Sizes, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(sizes, dropout)
        self.attention_norm = nn.LayerNorm(sizes.hidden, sizes.norm_eps)
        self.widen = nn.Linear(sizes.hidden, sizes.intermediate)
        self.narrow = nn.Linear(sizes.intermediate, sizes.hidden)
        self.output_norm = nn.LayerNorm(sizes.hidden, sizes.norm_eps)
        self.dropout = Dropout(dropout)

    def forward(self, rows: Rows, context: Rows) -> Rows:
        """`rows` attend to `context`, which in self-attention holds them."""
        values = self.attention_norm(rows.values + self.dropout(self.attention(rows, context)))
        values = self.output_norm(values + self.dropout(self.narrow(gelu(self.widen(values)))))
        return rows.with_values(values)
