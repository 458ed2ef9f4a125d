"""The attested phrases of encoded captions: all that the generator learns to write, and may write."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from radpair.studies.captions.attestation import MIN_PATIENTS, count_patients
from radpair.studies.captions.generator.lexicon import EDGE, STOP, UNKNOWN

_LONG_PHRASE_LENGTH = 8  # tokens


class Phrases:
    """`tokens` concatenates the captions, each after a second EDGE, so that its first word ends a trigram."""

    def __init__(self, encoded: Sequence[Sequence[int]], patients: Sequence[str]) -> None:
        self._sizes = [len(caption) + 1 for caption in encoded]
        self.tokens = np.array([token for caption in encoded for token in (EDGE, *caption)])
        self._patients = np.repeat(pd.factorize(np.array(patients))[0], self._sizes)

    def find_attested(self, length: int) -> NDArray[np.bool_]:
        """For each of `tokens`, whether it ends an attested n-gram. One with UNKNOWN never is attested."""
        keys, has_rare_word = self.tokens, self.tokens == UNKNOWN
        for offset in range(1, length):
            earlier = np.roll(self.tokens, offset)
            keys = pd.factorize(keys * (self.tokens.max() + 1) + earlier)[0]
            has_rare_word |= earlier == UNKNOWN
        return (count_patients(keys, self._patients) >= MIN_PATIENTS) & ~has_rare_word

    def find_learnable(self) -> list[NDArray[np.bool_]]:
        """For each caption, whether each token after its first EDGE may be a training target.

        A target must complete an attested trigram. Attested trigrams can chain into one patient's sentence,
        so a target that ends such a chain of `_LONG_PHRASE_LENGTH` tokens needs all of it to be attested.
        """
        trigrams = self.find_attested(3)
        ends_chain = np.ones_like(trigrams)
        for offset in range(1, _LONG_PHRASE_LENGTH):
            ends_chain &= ~np.isin(np.roll(self.tokens, offset), [EDGE, STOP])
            if offset <= _LONG_PHRASE_LENGTH - 3:
                ends_chain &= np.roll(trigrams, offset)
        learnable = trigrams & (~ends_chain | self.find_attested(_LONG_PHRASE_LENGTH))
        return self.split_by_caption(learnable)

    def split_by_caption(self, values: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
        """Drops the values of each caption's two leading EDGE tokens."""
        return [part[2:] for part in np.split(values, np.cumsum(self._sizes)[:-1])]
