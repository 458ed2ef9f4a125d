"""The generator's tokens: whole words and marks of the training captions, so it can invent no word."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import regex

from radpair.studies.captions.vocabulary import commonest

EDGE, UNKNOWN, STOP, OPEN, CLOSE = range(5)  # a caption starts after EDGE and ends with it

_RESERVED = ("<edge>", "<unknown>", ".", "(", ")")
_MOST_TOKENS = 8000
_TOKEN = regex.compile(r"\w+(?:[-'\u2019/.]\w+)*|[^\w\s]")
_NO_SPACE_BEFORE = frozenset(".,;:)%?!")
_NEVER_WRITTEN = frozenset("[]{}\"'\u2018\u2019\u201c\u201d")  # they would not come in pairs


def spaced(token: str) -> str:
    return token if token in _NO_SPACE_BEFORE else f" {token}"


@dataclass(frozen=True)
class Lexicon:
    tokens: Sequence[str]  # each in its commonest spelling

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Lexicon:
        """A caption's first letter says little about a word's spelling."""
        split = list(map(_TOKEN.findall, rows["text"]))
        inside = Counter(token for tokens in split for token in tokens[1:])
        anywhere = Counter(token for tokens in split for token in tokens)
        by_rising_count = sorted(anywhere, key=lambda token: (inside[token], anywhere[token], token))
        spelling = {token.lower(): token for token in by_rising_count}
        shared = commonest((map(str.lower, tokens) for tokens in split), rows["patient"], _MOST_TOKENS)
        return cls([*_RESERVED, *(spelling[k] for k in shared if k not in {*_RESERVED, *_NEVER_WRITTEN})])

    def has_reserved_tokens(self) -> bool:
        return tuple(self.tokens[: len(_RESERVED)]) == _RESERVED

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {token.lower(): number for number, token in enumerate(self.tokens)}

    def encode(self, caption: str) -> list[int]:
        """From edge to edge, with a full stop whether the caption has one or not."""
        numbers = [self._numbers.get(token.lower(), UNKNOWN) for token in _TOKEN.findall(caption)]
        return [EDGE, *numbers, *[STOP] * (numbers[-1:] != [STOP]), EDGE]

    def decode(self, numbers: Iterable[int]) -> str:
        text, last = "", STOP
        for number in numbers:
            token = self.tokens[number]
            if last == STOP and token[1:] == token[1:].lower():
                token = token[0].upper() + token[1:]
            text, last = text + (token if last == OPEN else spaced(token)), number
        return text.lstrip()
