"""How the training captions use their tokens, which keeps the search to phrases that radiologists write."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from radpair.studies.captions.generator.lexicon import EDGE, Lexicon
from radpair.studies.captions.generator.modality import NONE, modality_of
from radpair.studies.captions.generator.token_statistics import COMPARED_TOKENS, TokenStatistics
from radpair.studies.captions.vocabulary import Vocabulary, label_name, words_of

_MOST_USES = 8


class Usage:
    def __init__(self, lexicon: Lexicon, vocabulary: Vocabulary, statistics: TokenStatistics) -> None:
        self.size, self.longest = len(lexicon.tokens), int(statistics.max_length)
        self.may_repeat, self._statistics = statistics.may_repeat, statistics

        self.modality = torch.tensor(list(map(modality_of, lexicon.tokens)))  # of each token
        self.naming = (self.modality != NONE).nonzero()[:, 0]  # the tokens that have one

        words = ["".join(words_of(token)) for token in lexicon.tokens]
        numbers = {word: number for number, word in enumerate(dict.fromkeys(["", *words[2:]]))}
        labels = {name: number for number, name in enumerate(vocabulary.names)}
        self.word = torch.tensor([0, 0, *(numbers[word] for word in words[2:])])  # 0 for a mark
        self._labels = torch.tensor(
            [[labels.get(label_name(w, n), len(labels)) for n in range(_MOST_USES)] for w in numbers]
        )
        self._labels[:, -1] = len(labels)

    def unseen(self, written: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Whether no caption has each of the `tokens` after the last written one, and after the last two."""
        second_last, last = pad(written, (1, 0), value=EDGE)[:, -2:].split(1, dim=1)
        pairs = last * self.size + tokens
        return ~_among(pairs, self._statistics.bigrams), ~_among(
            second_last * self.size**2 + pairs, self._statistics.trigrams
        )

    def clash(self, written: Tensor, tokens: Tensor) -> Tensor:
        """How much each of the `tokens` is at odds with those written, as kidney is with ventricle."""
        with_any = self._statistics.clashes[written.clamp(max=COMPARED_TOKENS)].sum(1)
        return with_any.gather(1, tokens.clamp(max=COMPARED_TOKENS))

    def labels(self, written: Tensor, tokens: Tensor) -> Tensor:
        """The label that each token would add, or the count of labels where it adds none."""
        words = self.word[tokens]
        earlier = (self.word[written][:, None] == words[:, :, None]).sum(2)
        return self._labels[words, earlier.clamp(max=_MOST_USES - 1)]

    def find_unattested(self, written: Tensor) -> Tensor:
        """Beams x tokens: whether the token would complete a trigram that the search may not use."""
        barred = torch.full((len(written), self.size), bool(self._statistics.is_attested))
        if self._statistics.is_attested:
            trigrams = self._statistics.trigrams
            second_last, last = pad(written, (1, 0), value=EDGE)[:, -2:].unbind(1)
            lowest = (second_last * self.size + last) * self.size
            starts, stops = (
                torch.searchsorted(trigrams, code).tolist() for code in (lowest, lowest + self.size)
            )
            for beam, (start, stop) in enumerate(zip(starts, stops, strict=True)):
                barred[beam, trigrams[start:stop] % self.size] = False
        return barred


def _among(values: Tensor, ordered: Tensor) -> Tensor:
    if not len(ordered):
        return torch.zeros_like(values, dtype=torch.bool)
    return ordered[torch.searchsorted(ordered, values).clamp(max=len(ordered) - 1)] == values
