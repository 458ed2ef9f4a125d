"""Multi-head attention between packed rows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from radpair.models.dropout import Dropout
from radpair.models.packing import Packing, Rows
from radpair.models.sizes import Sizes


class Attention(nn.Module):
    def __init__(self, sizes: Sizes, dropout: float) -> None:
        super().__init__()
        self.head_shape = (sizes.heads, sizes.hidden // sizes.heads)
        self.query = nn.Linear(sizes.hidden, sizes.hidden)
        self.key_value = nn.Linear(sizes.hidden, 2 * sizes.hidden)
        self.output = nn.Linear(sizes.hidden, sizes.hidden)
        self.dropout = Dropout(dropout)

    def forward(self, rows: Rows, context: Rows) -> Tensor:
        """What each row reads from its sample's rows in the context."""
        if not rows.count:
            return rows.values
        packing = rows.plan(context)
        queries = self.query(rows.values).index_select(0, packing.query_rows)
        one_each = len(queries) == sum(map(len, packing.key_biases))
        results = (self._one_query_each if one_each else self._many_queries)(queries, context.values, packing)
        return self.output(results.index_select(0, packing.result_places))

    def _many_queries(self, queries: Tensor, context: Tensor, packing: Packing) -> Tensor:
        results = []
        for query, memory, bias in packing.groups(queries, self.key_value(context)):
            by_head = query.unflatten(2, self.head_shape).transpose(1, 2)
            key, value = memory.unflatten(2, (2, *self.head_shape)).unbind(2)
            result = self._attend(by_head, key.transpose(1, 2), value.transpose(1, 2), bias)
            results.append(result.transpose(1, 2).reshape(-1, queries.shape[1]))
        return torch.cat(results)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        rate = self.dropout.active_rate
        if rate and query.is_cpu:  # the CPU's fused kernel has no dropout
            return self._shares(query, key, bias) @ value
        return scaled_dot_product_attention(query, key, value, bias, dropout_p=rate)

    def _one_query_each(self, queries: Tensor, context: Tensor, packing: Packing) -> Tensor:
        """The same products in another order, which spares every row of the context its key and value.

        The key's bias drops out, since it adds the same to all of a query's scores.
        """
        to_key, to_value = self.key_value.weight.view(2, *self.head_shape, -1)
        value_bias = self.key_value.bias.view(2, *self.head_shape)[1]
        probes = torch.einsum("shd,hdw->shw", queries.unflatten(1, self.head_shape), to_key)
        mixtures, totals = [], []
        for probe, memory, bias in packing.groups(probes, context):
            shares = self._shares(probe.squeeze(1), memory, bias.squeeze(1))
            mixtures.append(shares @ memory)
            totals.append(shares.sum(-1, keepdim=True))  # not 1 after dropout
        values = torch.einsum("shw,hdw->shd", torch.cat(mixtures), to_value)
        return (values + torch.cat(totals) * value_bias).flatten(1)

    def _shares(self, query: Tensor, key: Tensor, bias: Tensor) -> Tensor:
        scores = torch.add(bias, query @ key.mT, alpha=self.head_shape[1] ** -0.5)
        return self.dropout(scores.softmax(-1))
