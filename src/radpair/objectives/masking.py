"""Chooses what to hide."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from radpair.models.batch import Batch


def choose(allowed: Tensor, rate: float, rng: Generator) -> Tensor:
    """In each sample, `rate` of the allowed places, rounded, and at least one."""
    return _first_by_luck(allowed, rate * allowed.sum(dim=1, keepdim=True).numpy(), rng)


def crop_texts(batch: Batch, rng: Generator, max_tokens: int) -> Batch:
    """Keep [CLS], [SEP] and a random window between them, so that no text exceeds `max_tokens`."""
    excess = (batch.lengths - max_tokens).clamp(min=0)
    offsets = torch.from_numpy(rng.integers(excess.numpy() + 1))
    lengths = batch.lengths - excess
    positions = torch.arange(int(lengths.max()))
    last = lengths[:, None] - 1
    sources = torch.where(
        positions < last, (positions + offsets[:, None]) * (positions > 0), last + excess[:, None]
    )
    is_real = positions <= last
    tokens, continues = (values.gather(1, sources) * is_real for values in (batch.tokens, batch.continues))
    # A window can start inside a word.
    return replace(batch, tokens=tokens, lengths=lengths, continues=continues & (positions > 1))


def choose_words(batch: Batch, allowed: Tensor, rate: float, rng: Generator) -> Tensor:
    """All tokens of words whose first token is allowed. Each text gives up `rate` of all its words, as far
    as it has allowed ones."""
    first = batch.word_mask & ~batch.continues
    chosen = _first_by_luck(allowed & first, rate * first.sum(dim=1, keepdim=True).numpy(), rng)
    words = batch.word_numbers
    return torch.zeros_like(words).scatter_add(1, words, chosen.long()).gather(1, words).bool()


def _first_by_luck(allowed: Tensor, wanted: NDArray[np.float64], rng: Generator) -> Tensor:
    mask = allowed.numpy()
    ranks = np.where(mask, rng.random(mask.shape), np.inf).argsort(axis=1).argsort(axis=1)
    return torch.from_numpy(mask & (ranks < np.maximum(np.rint(wanted), 1)))
