"""What the search needs of the training captions, so that a model need not store them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from radpair.labelling.examples import label_matrix
from radpair.studies.captions.generator.lexicon import EDGE, STOP, Lexicon
from radpair.studies.captions.generator.phrases import Phrases

COMPARED_TOKENS = 2000  # the commonest ones

_COMMON, _OFTEN_REPEATED = 0.15, 0.12  # fractions of all captions, and of those with the token
_LENGTH_QUANTILE = 0.8
_PSEUDOCOUNT = 0.5  # captions
_MIN_CLASH = 0.5  # a clash counts by how far it passes this


@dataclass(frozen=True)
class TokenStatistics:
    """A bigram or trigram is one number, whose digits in base `len(lexicon.tokens)` are its tokens."""

    bigrams: Tensor  # sorted
    trigrams: Tensor  # sorted
    clashes: Tensor  # as `_compute_clashes` returns them
    may_repeat: Tensor  # for each token
    max_length: Tensor  # in tokens, up to which the search goes
    is_attested: Tensor  # if true, the n-grams are the attested ones, and the search may use no others

    @classmethod
    def from_captions(cls, lexicon: Lexicon, captions: Sequence[str]) -> TokenStatistics:
        encoded, size = list(map(lexicon.encode, captions)), len(lexicon.tokens)
        stream = torch.tensor([token for tokens in encoded for token in [EDGE, *tokens]])
        counts = Counter(
            (token, min(uses, 2)) for tokens in encoded for token, uses in Counter(tokens).items()
        )
        once, again = (torch.tensor([counts[token, n] for token in range(size)]) for n in (1, 2))
        return cls(
            bigrams=(stream[:-1] * size + stream[1:]).unique(),
            trigrams=((stream[:-2] * size + stream[1:-1]) * size + stream[2:]).unique(),
            clashes=_compute_clashes(encoded),
            may_repeat=(once + again >= _COMMON * len(encoded)) & (again >= _OFTEN_REPEATED * (once + again)),
            max_length=torch.tensor(int(np.quantile(list(map(len, encoded)), _LENGTH_QUANTILE))),
            is_attested=torch.tensor(False),
        )

    @classmethod
    def from_attested_phrases(
        cls, lexicon: Lexicon, captions: Sequence[str], patients: Sequence[str]
    ) -> TokenStatistics:
        phrases, size = Phrases(list(map(lexicon.encode, captions)), patients), len(lexicon.tokens)
        stream = torch.from_numpy(phrases.tokens)
        trigrams = (stream.roll(2) * size + stream.roll(1)) * size + stream
        trigrams = _remove_dead_ends(trigrams[torch.from_numpy(phrases.find_attested(3))].unique(), size)
        return replace(
            cls.from_captions(lexicon, captions),
            bigrams=(trigrams % size**2).unique(),
            trigrams=trigrams,
            is_attested=torch.tensor(True),
        )


def _remove_dead_ends(trigrams: Tensor, size: int) -> Tensor:
    """Keep those from which a chain of `trigrams` reaches a full stop. Others would only trap a beam."""
    reaches_stop = trigrams % size == STOP
    while True:
        extended = reaches_stop | torch.isin(trigrams % size**2, trigrams[reaches_stop] // size)
        if extended.equal(reaches_stop):
            return trigrams[reaches_stop]
        reaches_stop = extended


def _compute_clashes(encoded: Sequence[Sequence[int]]) -> Tensor:
    """For two tokens, the log of how many times fewer captions have both than if they were independent. The
    last row and column stand for all the rare tokens, and are zero."""
    has = label_matrix(map(set, encoded), range(COMPARED_TOKENS + 1))
    both = torch.from_numpy((has.T @ has).toarray())
    expected = both.diag().outer(both.diag()) / len(encoded)
    clashes = ((expected + _PSEUDOCOUNT) / (both + _PSEUDOCOUNT)).log().sub(_MIN_CLASH).clamp(min=0)
    return pad(clashes[:-1, :-1], (0, 1, 0, 1))
