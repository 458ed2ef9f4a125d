"""A beam search for captions that the generator finds natural and that can expect a high ROUGE-1."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from radpair.core.settings import Count, Section
from radpair.studies.captions.expectation import Expectation
from radpair.studies.captions.generator.beams import Beams
from radpair.studies.captions.generator.lexicon import CLOSE, EDGE, OPEN, STOP, UNKNOWN
from radpair.studies.captions.generator.modality import NONE
from radpair.studies.captions.generator.network import Generator
from radpair.studies.captions.generator.usage import Usage

_TRIED = 40  # tokens after each beam
_LEAST_LIKELY, _LEAST_LIKELY_STOP = math.log(0.005), math.log(0.1)
_UNSEEN_PAIR, _UNSEEN_TRIPLE, _CLASH = 2.0, 1.5, 2.0  # taken from the log-probability
_NAMING = 0.5  # the modality counts as a word of this chance
_NAME_SPAN = 3  # tokens after the first, as in "computed tomography (CT)"
_SAME_ENDING = 100.0  # so that the beams stay different


class SearchSettings(Section):
    beams: Annotated[Count, Field(le=64)] = 10
    guidance: Annotated[float, Field(ge=0)] = 16.0  # the log-probability that a sure word is worth
    fluency: Annotated[float, Field(ge=0)] = 0.015  # the ROUGE-1 that a unit of it a token is worth


class Found(NamedTuple):
    tokens: list[int]  # none where no sentence came to an end
    expected: float  # ROUGE-1


class _Totals(NamedTuple):
    """So far, for each beam."""

    likelihood: Tensor
    chances: Tensor
    words: Tensor


@dataclass(frozen=True)
class Search:
    generator: Generator
    usage: Usage
    settings: SearchSettings

    def __call__(self, seen: Tensor, expectation: Expectation, modalities: Tensor) -> list[Found]:
        """Every beam that could end in a full stop is a candidate, and each image gets its best."""
        width, steps = self.settings.beams, min(self.usage.longest, self.generator.shape.positions)
        beams = Beams(self.generator, seen, width, steps)
        chances = pad(expectation.chances, (0, 1)).repeat_interleave(width, 0)
        wanted = modalities.repeat_interleave(width)[:, None]
        first = torch.where(torch.arange(len(chances)) % width == 0, 0.0, -math.inf)
        totals = _Totals(first, torch.zeros_like(first), torch.zeros_like(first))
        best, found = torch.full((len(seen),), -math.inf), [Found([], -math.inf)] * len(seen)
        for _ in range(steps):
            written = beams.written
            named = (self.usage.modality[written] != NONE).any(1, keepdim=True) | (wanted == NONE)
            likely = beams.next_tokens().masked_fill_(self._barred(written, wanted), -math.inf)

            may_stop = (likely[:, STOP] >= _LEAST_LIKELY_STOP) & named[:, 0] & (totals.words > 0)
            fluency = (totals.likelihood + likely[:, STOP]) / written.shape[1]
            expected = totals.chances * expectation.worth(totals.words.view(-1, width)).flatten()
            scores = (expected + self.settings.fluency * fluency).where(
                may_stop & fluency.isfinite(), -math.inf
            )
            top, places = scores.view(-1, width).max(1)
            for image in (top > best).nonzero()[:, 0].tolist():
                beam = image * width + int(places[image])
                found[image] = Found([*written[beam, 1:].tolist(), STOP], float(expected[beam]))
            best = torch.maximum(best, top)

            tokens, longer = self._continuations(written, likely, chances, totals)
            named = named | (self.usage.modality[tokens] != NONE)
            promise = longer.likelihood + self.settings.guidance * (longer.chances + _NAMING * named)
            parents, tried = self._most_promising(promise, written[:, -1:] * self.usage.size + tokens)
            beams.extend(parents, tokens[parents, tried])
            totals = _Totals(*(values[parents, tried] for values in longer))
        return found

    def _barred(self, written: Tensor, wanted: Tensor) -> Tensor:
        """Loops, unattested trigrams, unpaired brackets, and any modality but `wanted`, named once."""
        usage = self.usage
        barred = torch.zeros(len(written), usage.size, dtype=torch.bool).scatter_(1, written, True)
        barred &= ~usage.may_repeat
        same_pair = (written[:, :-2] == written[:, -2:-1]) & (written[:, 1:-1] == written[:, -1:])
        barred.scatter_(1, torch.cat([written[:, 2:].where(same_pair, EDGE), written[:, -1:]], dim=1), True)
        barred[:, [EDGE, UNKNOWN]] = True
        barred |= usage.find_unattested(written)

        is_open = (written == OPEN).sum(1) > (written == CLOSE).sum(1)
        barred[:, [OPEN, STOP]] |= is_open[:, None]
        barred[:, CLOSE] |= ~is_open

        barred[:, usage.naming] |= (wanted != NONE) & ~self._may_name(written, wanted)
        return barred

    def _may_name(self, written: Tensor, wanted: Tensor) -> Tensor:
        """For each token that names a modality. A lesser one may complete a name, as in CT angiography."""
        usage, last = self.usage, written[:, -1:]
        named, modality = usage.modality[written] != NONE, usage.modality[usage.naming]
        has_begun = named.any(1, keepdim=True)
        has_ended = named[:, :-_NAME_SPAN].any(1, keepdim=True)
        has_ended |= has_begun & usage.may_repeat[last] & (last != OPEN)  # by a word such as "of"
        new_pair, _ = usage.unseen(written, usage.naming.expand(len(written), -1))
        return ~has_ended & ((modality == wanted) | (has_begun & (modality > wanted) & ~new_pair))

    def _continuations(
        self, written: Tensor, likely: Tensor, chances: Tensor, totals: _Totals
    ) -> tuple[Tensor, _Totals]:
        """Each beam's likeliest next tokens, and the totals with each."""
        values, tokens = likely.topk(min(_TRIED, self.usage.size))
        new_pair, new_triple = self.usage.unseen(written, tokens)
        values = values.where(values >= _LEAST_LIKELY, -math.inf)
        oddness = (
            _UNSEEN_PAIR * new_pair + _UNSEEN_TRIPLE * new_triple + _CLASH * self.usage.clash(written, tokens)
        )
        return tokens, _Totals(
            totals.likelihood[:, None] + values - oddness,
            totals.chances[:, None] + chances.gather(1, self.usage.labels(written, tokens)),
            totals.words[:, None] + (self.usage.word[tokens] > 0),
        )

    def _most_promising(self, promise: Tensor, endings: Tensor) -> tuple[Tensor, Tensor]:
        """The next beams' parents and continuations. Of those that end in the same two tokens, one leads."""
        width, tried = self.settings.beams, promise.shape[1]
        values, places = promise.view(-1, width * tried).topk(min(6, tried) * width)
        endings = endings.view(-1, width * tried).gather(1, places)
        follows = (endings[:, :, None] == endings[:, None]).tril(-1).any(2)
        places = places.gather(1, (values - _SAME_ENDING * follows).topk(width).indices)
        first_beams = torch.arange(len(places))[:, None] * width
        return (first_beams + places // tried).flatten(), (places % tried).flatten()
