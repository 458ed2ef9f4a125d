"""Chooses for each image the set of labels with the highest expected F1.

Against a true set of s labels, each right label in a set of k adds 2 / (s + k) to the F1. So for each k the
best set is the k labels that add most on average, and the best k is found by trying each (Dembczyński et
al., 2011).
"""

import torch
from torch import Tensor

MOST_LABELS = 32


def best_sets(weights: Tensor, lists: Tensor, probabilities: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Whether each label is chosen, and its probability, as images x labels.

    The truth is taken to be a neighbour's set or, in a `share` of cases, drawn from the `probabilities`.
    `weights` is images x neighbours. `lists` has their labels' numbers, padded with the count of labels.
    """
    count, labels = probabilities.shape
    votes = weights.new_zeros(count, labels + 1)
    votes.scatter_add_(1, lists.flatten(1), weights[..., None].expand_as(lists).flatten(1))
    scores = torch.lerp(votes[:, :labels], probabilities, share)

    most = min(MOST_LABELS, labels)
    candidates = scores.topk(most).indices
    set_sizes = torch.arange(1, most + 1, device=weights.device)
    slots = torch.full_like(votes, most, dtype=torch.long).scatter_(
        1, candidates, set_sizes.expand(count, -1) - 1
    )
    held = weights.new_zeros(*weights.shape, most + 1)
    held.scatter_(2, slots.gather(1, lists.flatten(1)).view_as(lists), 1.0)

    # Both are images x set sizes x candidates.
    sizes = (lists < labels).sum(2)
    by_neighbours = (2 * weights[:, None] / (sizes[:, None] + set_sizes[:, None])) @ held[..., :most]
    own = probabilities.gather(1, candidates)[:, None]
    size_if_true = probabilities.sum(1)[:, None, None] + 1 - own
    gains = torch.lerp(by_neighbours, 2 * own / (size_if_true + set_sizes[:, None]), share)

    ranked, order = gains.sort(dim=2, descending=True, stable=True)
    if_empty = (weights * (sizes == 0)).sum(1, keepdim=True)
    size = torch.cat([if_empty, ranked.cumsum(2).diagonal(dim1=1, dim2=2)], dim=1).argmax(1)
    best_order = order[torch.arange(count), (size - 1).clamp(min=0)]
    chosen = torch.zeros_like(scores, dtype=torch.bool)
    return chosen.scatter_(1, candidates.gather(1, best_order), set_sizes <= size[:, None]), scores
